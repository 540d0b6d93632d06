package main

import (
	"context"
	"fmt"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type forgetCmd struct {
	clusterFlags
	Name string `arg:"" help:"The node's name."`
}

func (*forgetCmd) Help() string {
	return "To remove a node, stop it and then forget it: SIGTERM alone leaves it in the roster. " +
		"A roster of two confirms no invalidation while either node is down. " +
		"Forget only a node that has stopped. One that is merely cut off may still confirm invalidations that other clients never hear of."
}

func (c *forgetCmd) Run(ctx context.Context, con console) error {
	api, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	if _, err := api.ForgetMember(ctx, &pb.ForgetMemberRequest{Name: c.Name}); err != nil {
		return err
	}
	return con.print(c.JSON, forgotten{c.Name})
}

type forgotten struct {
	Name string `json:"forgotten"`
}

func (f forgotten) String() string { return fmt.Sprintf("Forgot node %s.\n", f.Name) }
