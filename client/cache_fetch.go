package client

import (
	"context"
	"errors"
	"time"

	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/internal/clock"
)

// fetch runs a batch of loads through the tiers and the loader.
func (c *Cache[V]) fetch(ctx, caller context.Context, batch []*store.Load[V], results []store.Result[V]) {
	nested := loads.NestingOf(ctx) != nil
	if c.config.LoadContext != nil {
		ctx = c.config.LoadContext(ctx, caller)
	}
	if len(batch) == 1 && len(c.config.Tiers) == 0 && c.config.Expires == nil { // nobody needs lists
		var result Result[V]
		c.origin.one(ctx, batch[0].Key, &result)
		results[0] = c.toStore(batch[0], result)
		return
	}
	requests := make([]Request, len(batch))
	for i, load := range batch {
		requests[i] = Request{Key: load.Key, Hot: load.Hot, Refresh: load.Refresh, Nested: nested}
	}
	for i, result := range c.tiers.fetch(ctx, requests) {
		results[i] = c.toStore(batch[i], result)
	}
}

// toStore puts a result's times on the client's clock, and weighs its value.
func (c *Cache[V]) toStore(load *store.Load[V], result Result[V]) store.Result[V] {
	stored := store.Result[V]{
		Value: result.Value, Err: result.Err, NotFound: errors.Is(result.Err, ErrNotFound),
		Expires: c.onClock(result.Expires), Refresh: c.onClock(result.Refresh),
	}
	if !result.ends.IsZero() {
		stored.Life = &store.Life{Began: load.Started, Ends: c.onClock(result.ends)}
	}
	if result.Err == nil {
		stored.Weight, stored.Size = c.scale(load.Key, result.Value, load.Kept)
		stored.Large = c.client.reads.Large(load.Key, stored.Size)
	}
	return stored
}

func (c *Cache[V]) onClock(t time.Time) time.Duration {
	if t.IsZero() {
		return clock.Forever
	}
	return c.client.clock.At(t)
}
