package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/show"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type topCmd struct {
	clusterFlags
	Limit uint32 `placeholder:"N" help:"List only the N hottest keys."`
	Once  bool   `help:"Print one listing, even on a terminal."`
}

func (c *topCmd) Run(ctx context.Context, con console) error {
	app, listing, err := c.list(ctx)
	if err != nil {
		return err
	}
	if !c.JSON && !c.Once && isTerminal(con.out) {
		c.runLive(ctx, con, app, listing)
		return nil
	}
	if warning := unanswered(listing); warning != "" {
		con.note("%s", warning)
	}
	if !c.JSON && len(listing.GetKeys()) == 0 {
		con.note("No key is hot.")
	}
	if c.App != "" && len(listing.GetKeys()) == 0 {
		if api, err := c.connect(ctx); err == nil {
			defer api.Close()
			noteUnknownApp(ctx, con, api, app)
		}
	}
	return con.print(c.JSON, keyCounts(listing.GetKeys()))
}

// list connects afresh each time, so that a live table outlasts any node.
func (c *topCmd) list(ctx context.Context) (app string, listing *pb.ListHotKeysResponse, err error) {
	api, app, err := c.connectToApp(ctx)
	if errors.Is(err, errNoApps) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	defer api.Close()
	listing, err = api.ListHotKeys(ctx, &pb.ListHotKeysRequest{App: app, Limit: c.Limit})
	return app, listing, err
}

func unanswered(listing *pb.ListHotKeysResponse) string {
	if len(listing.GetUnreachable()) == 0 {
		return ""
	}
	return fmt.Sprintf("No answer from %s, whose keys are listed without counts.", strings.Join(listing.GetUnreachable(), ", "))
}

type keyCount struct {
	jsonKey
	Count     uint64   `json:"count"`
	Threshold uint32   `json:"threshold"`
	Window    duration `json:"window"`
	Rate      float64  `json:"rate"`
	Mode      string   `json:"mode"`
	Owner     string   `json:"owner"`
	Pinned    bool     `json:"pinned"`
	HotFor    duration `json:"hot_for,omitempty"`
	CoolsIn   duration `json:"cools_in,omitempty"`
}

func newKeyCount(k *pb.KeyCount) keyCount {
	return keyCount{
		jsonKey: keyOf(k), Count: k.GetCount(), Threshold: k.GetThreshold(), Window: duration(k.GetWindow().AsDuration()),
		Rate: k.GetRate(), Mode: enumName(k.GetMode()), Owner: k.GetOwner(), Pinned: k.GetPinned(),
		HotFor:  duration(k.GetHotFor().AsDuration().Round(time.Second)),
		CoolsIn: duration(k.GetCoolsIn().AsDuration().Round(time.Second)),
	}
}

type keyTable []keyCount

func keyCounts(keys []*pb.KeyCount) keyTable {
	list := make(keyTable, len(keys))
	for i, k := range keys {
		list[i] = newKeyCount(k)
	}
	return list
}

// String puts the key last, where a long one pushes no other column out of sight.
func (list keyTable) String() string {
	rows := []string{"COUNT\tTHRESHOLD\tREADS/S\tHOT FOR\tCOOLS IN\tMODE\tOWNER\tKEY"}
	for _, k := range list {
		cools := k.CoolsIn.String()
		if k.Pinned {
			cools = "pinned"
		}
		rows = append(rows, fmt.Sprintf("%d\t%d/%s\t%.0f\t%s\t%s\t%s\t%s\t%s",
			k.Count, k.Threshold, k.Window, k.Rate, k.HotFor, cools, k.Mode, k.Owner, show.Key(k.raw())))
	}
	return table(rows...)
}
