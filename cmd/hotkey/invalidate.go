package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// No variable says what is invalidated, or what may be skipped: it could be meant for another command.
type invalidateCmd struct {
	clusterFlags
	redisFlags
	Keys        []string `arg:"" optional:"" name:"key" help:"The keys."`
	Prefix      []string `env:"-" sep:"none" help:"Also every key that begins so; an empty prefix is all keys. Repeat it for more."`
	TierDeleted bool     `env:"-" help:"Say that you have already deleted the entries from Redis."`
}

func (c *invalidateCmd) Run(ctx context.Context, con console) (err error) {
	if len(c.Keys)+len(c.Prefix) == 0 {
		return errors.New("name the keys to invalidate, or a --prefix")
	}
	if err := wire.CheckKeys(c.Keys); err != nil {
		return err
	}
	result := invalidated{Keys: len(c.Keys), Prefixes: len(c.Prefix), keys: c.Keys, prefixes: c.Prefix}
	var direct *redisStores
	// Redis goes first, or the clients would copy the old values back.
	if c.RedisNamespace != "" {
		rdb, err := c.open()
		if err == nil {
			defer rdb.Close()
			direct = &redisStores{rdb, c.RedisNamespace}
			result.InRedis, err = direct.delete(ctx, c.Keys, c.Prefix)
		}
		if err != nil {
			return fmt.Errorf("--redis: %w", err)
		}
		if result.InRedis == 0 {
			con.note("Redis held none of these under the namespace %q.", c.RedisNamespace)
		}
	}
	if result.App, result.Holders, err = c.tellCluster(ctx, direct); err != nil {
		return err
	}
	if hint := result.hint(); hint != "" {
		defer con.note("%s", hint)
	}
	return con.print(c.JSON, result)
}

func (c *invalidateCmd) tellCluster(ctx context.Context, direct *redisStores) (app string, holders *uint32, err error) {
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return "", nil, err
	}
	defer api.Close()
	if len(c.Prefix) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, confirm.ScanWithin+callTimeout)
		defer cancel()
	}
	request := &pb.InvalidateRequest{App: app, TierDeleted: c.TierDeleted}
	request.Keys, request.KeysBytes = wire.Twins(c.Keys)
	request.Prefixes, request.PrefixesBytes = wire.Twins(c.Prefix)
	// --redis may name the wrong server or namespace, so it counts only where no client can delete.
	answer, err := api.Invalidate(ctx, request)
	if err != nil && direct != nil {
		filters, ok, addErr := direct.makeUpFor(ctx, failedStores(err), c.Keys)
		if !ok {
			return app, nil, cmp.Or(addErr, withFlags(err))
		}
		request.TierDeleted = true
		if answer, err = api.Invalidate(ctx, request); failedOnlyAt(err, filters) {
			return app, nil, nil
		}
	}
	return app, new(answer.GetHolders()), withFlags(err)
}

// withFlags adds the flags that stand for a field which the node's error names.
func withFlags(err error) error {
	if err != nil && strings.Contains(err.Error(), "tier_deleted") {
		return fmt.Errorf("%w (--tier-deleted; --redis with --redis-namespace does both, for one Redis)", err)
	}
	return err
}
