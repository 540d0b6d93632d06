package redistier

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
)

// load asks the origin within the cap, and decides when each result expires.
func (t *Tier[V]) load(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	size := len(requests)
	if t.config.MaxLoads < client.MaxParallelLoads {
		size = t.config.MaxLoads
	}
	results := make([]client.Result[V], 0, len(requests))
	for batch := range slices.Chunk(requests, size) {
		results = append(results, t.loadInTurn(ctx, batch, next)...)
	}
	now := time.Now()
	for i := range results {
		result, ttl := &results[i], t.config.TTL
		if result.Err != nil {
			ttl = t.config.NotFoundTTL
		}
		if expires := now.Add(clock.Between(ttl/5*4, ttl)); result.Expires.IsZero() || expires.Before(result.Expires) {
			result.Expires = expires
		}
	}
	return results
}

func (t *Tier[V]) loadInTurn(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	weight := int64(min(len(requests), client.MaxParallelLoads))
	t.counts.queued.Add(1)
	err := t.loads.Acquire(ctx, weight)
	t.counts.queued.Add(-1)
	if err != nil {
		return slices.Repeat([]client.Result[V]{{Err: fmt.Errorf("%w: %w", client.ErrOverloaded, err)}}, len(requests))
	}
	defer t.loads.Release(weight)
	return next(ctx, requests)
}
