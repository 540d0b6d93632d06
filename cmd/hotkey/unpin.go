package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type unpinCmd struct {
	clusterFlags
	Keys []string `arg:"" name:"key" help:"The keys."`
}

func (c *unpinCmd) Run(ctx context.Context, con console) error {
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	request := &pb.UnpinRequest{App: app}
	request.Keys, request.KeysBytes = wire.Twins(c.Keys)
	response, err := api.Unpin(ctx, request)
	if err != nil {
		return err
	}
	return con.print(c.JSON, unpinned{App: app, Removed: int(response.GetRemoved())})
}

type unpinned struct {
	App     string `json:"app"`
	Removed int    `json:"removed"`
}

func (u unpinned) String() string {
	return fmt.Sprintf("Removed %s of app %s.\n", english.Plural(u.Removed, "pin", ""), u.App)
}
