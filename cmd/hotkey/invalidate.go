package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type invalidateCmd struct {
	clusterFlags
	Keys        []string `arg:"" optional:"" name:"key" help:"The keys."`
	Prefix      []string `sep:"none" help:"Also every key that begins so; '' is all keys. Repeat it for more."`
	TierDeleted bool     `help:"Say that you have already deleted the entries from Redis."`
}

func (c *invalidateCmd) Run(ctx context.Context, con console) error {
	if len(c.Keys)+len(c.Prefix) == 0 {
		return errors.New("name the keys to invalidate, or a --prefix")
	}
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	request := &pb.InvalidateRequest{App: app, TierDeleted: c.TierDeleted}
	request.Keys, request.KeysBytes = wire.Twins(c.Keys)
	request.Prefixes, request.PrefixesBytes = wire.Twins(c.Prefix)
	_, err = api.Invalidate(ctx, request)
	if status.Code(err) == codes.FailedPrecondition {
		return fmt.Errorf("%w (--tier-deleted)", err)
	}
	if err != nil {
		return err
	}
	return con.print(c.JSON, invalidated{App: app, Keys: len(c.Keys), Prefixes: len(c.Prefix)})
}

type invalidated struct {
	App      string `json:"app"`
	Keys     int    `json:"keys"`
	Prefixes int    `json:"prefixes"`
}

func (i invalidated) String() string {
	var what []string
	if i.Keys > 0 {
		what = append(what, english.Plural(i.Keys, "key", ""))
	}
	if i.Prefixes > 0 {
		what = append(what, english.Plural(i.Prefixes, "prefix", "prefixes"))
	}
	return fmt.Sprintf("Invalidated %s of app %s.\n", english.WordSeries(what, "and"), i.App)
}
