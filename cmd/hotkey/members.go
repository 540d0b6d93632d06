package main

import (
	"context"
	"fmt"

	"github.com/hotkey/hotkey/internal/show"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type membersCmd struct {
	clusterFlags
	Missing bool `help:"Put the missing nodes in the JSON too."`
}

func (c *membersCmd) Run(ctx context.Context, con console) error {
	api, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	response, err := api.ListMembers(ctx, &pb.ListMembersRequest{})
	if err != nil {
		return err
	}
	listed := response.GetMembers()
	if c.Missing || !c.JSON {
		listed = append(listed, response.GetMissing()...)
	}
	list := members{}
	for _, m := range listed {
		list = append(list, member{
			Name: m.GetName(), State: enumName(m.GetState()), Share: m.GetShare(), Clients: m.GetClients(),
			Address: m.GetAddress(), GossipAddress: m.GetGossipAddress(), ID: m.GetId(),
		})
	}
	if err := con.print(c.JSON, list); err != nil {
		return err
	}
	explanation := con
	if !c.JSON {
		explanation.err = con.out
	}
	for _, m := range response.GetMissing() {
		explanation.note("\n%[1]s is missing. A node stays in the roster when it stops, on SIGTERM too.\n"+
			"Restart it, or if it is gone for good, run: hotkey forget %[1]s", show.Key(m.GetName()))
	}
	if effect := response.GetMissingEffect(); effect != "" {
		explanation.note("\n%s", effect)
	}
	return nil
}

type member struct {
	Name          string  `json:"name"`
	State         string  `json:"state"`
	Share         float64 `json:"share"`
	Clients       uint32  `json:"clients"`
	Address       string  `json:"address"`
	GossipAddress string  `json:"gossip_address"`
	ID            string  `json:"id"`
}

type members []member

func (list members) String() string {
	rows := []string{"NAME\tSTATE\tSHARE\tCLIENTS\tGRPC\tGOSSIP"}
	for _, m := range list {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%.1f%%\t%d\t%s\t%s",
			show.Key(m.Name), m.State, 100*m.Share, m.Clients, show.Key(m.Address), show.Key(m.GossipAddress)))
	}
	return table(rows...)
}
