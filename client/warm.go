package client

import (
	"context"
	"fmt"
	"time"
)

// clusterPatience is how long WaitWarm waits for the hot set, if its context has no deadline.
const clusterPatience = 10 * time.Second

// WaitWarm waits until the keys that are hot now are in local memory, as far as
// they fit. Call it before a new process takes traffic. It loads what is missing,
// at the pace of FillRate, also under FillOnRead.
//
// An error says what is in the way: a cluster that has not answered by ctx's deadline
// (or within 10 s, if there is none), keys that failed to load, or ErrClosed. The
// cache works all the same, so it is no reason to stop. Another call tries again.
func (c *Cache[V]) WaitWarm(ctx context.Context) error {
	err := c.awaitHotSet(ctx)
	if err == nil {
		err = c.background.FillAll(ctx, c.client.core.Hot.ToFill(c.config.Prefix))
	}
	if c.closed.Load() {
		return ErrClosed
	}
	if err != nil {
		return fmt.Errorf("hotkey: not warm: %w", err)
	}
	return nil
}

func (c *Cache[V]) awaitHotSet(ctx context.Context) error {
	if c.client.fleet == nil {
		return nil
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, clusterPatience)
		defer cancel()
	}
	ctx, stop := c.background.WhileOpen(ctx)
	defer stop()
	return c.client.fleet.WaitReady(ctx)
}
