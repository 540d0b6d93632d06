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
	redisFlags
	Keys        []string `arg:"" optional:"" name:"key" help:"The keys."`
	Prefix      []string `sep:"none" help:"Also every key that begins so; '' is all keys. Repeat it for more."`
	TierDeleted bool     `help:"Say that you have already deleted the entries from Redis."`
}

func (c *invalidateCmd) Run(ctx context.Context, con console) error {
	if len(c.Keys)+len(c.Prefix) == 0 {
		return errors.New("name the keys to invalidate, or a --prefix")
	}
	// Redis goes first, or the clients would copy the old values back.
	var inRedis uint64
	if c.Redis != "" {
		var err error
		if inRedis, err = c.deleteFromRedis(ctx, c.Keys, c.Prefix); err != nil {
			return fmt.Errorf("--redis: %w", err)
		}
		if inRedis == 0 {
			con.note("Redis held none of these under the namespace %q.", c.RedisNamespace)
		}
	}
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	request := &pb.InvalidateRequest{App: app, TierDeleted: c.TierDeleted || c.Redis != ""}
	request.Keys, request.KeysBytes = wire.Twins(c.Keys)
	request.Prefixes, request.PrefixesBytes = wire.Twins(c.Prefix)
	_, err = api.Invalidate(ctx, request)
	if status.Code(err) == codes.FailedPrecondition {
		return fmt.Errorf("%w (--redis or --tier-deleted)", err)
	}
	if err != nil {
		return err
	}
	return con.print(c.JSON, invalidated{App: app, Keys: len(c.Keys), Prefixes: len(c.Prefix), InRedis: inRedis})
}

type invalidated struct {
	App      string `json:"app"`
	Keys     int    `json:"keys"`
	Prefixes int    `json:"prefixes"`
	InRedis  uint64 `json:"deleted_from_redis,omitempty"`
}

func (i invalidated) String() string {
	var what []string
	if i.Keys > 0 {
		what = append(what, english.Plural(i.Keys, "key", ""))
	}
	if i.Prefixes > 0 {
		what = append(what, english.Plural(i.Prefixes, "prefix", "prefixes"))
	}
	text := fmt.Sprintf("Invalidated %s of app %s.\n", english.WordSeries(what, "and"), i.App)
	if i.InRedis > 0 {
		text = fmt.Sprintf("Deleted %s from Redis.\n", english.Plural(int(i.InRedis), "entry", "entries")) + text
	}
	return text
}
