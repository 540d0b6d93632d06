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
	size := max(1, len(requests))
	if t.config.MaxLoads < client.MaxParallelLoads {
		size = t.config.MaxLoads
	}
	began, results := time.Now(), make([]client.Result[V], 0, len(requests))
	for batch := range slices.Chunk(requests, size) {
		results = append(results, t.loadInTurn(ctx, batch, next)...)
	}
	now := time.Now()
	if len(requests) == 1 {
		t.loadTime.add(now.Sub(began))
	}
	for i := range results {
		result := &results[i]
		ttl := t.ttl(*result)
		if expires := now.Add(clock.Between(ttl/5*4, ttl)); result.Expires.IsZero() || expires.Before(result.Expires) {
			result.Expires = expires
		}
		// A row whose own expiry is near would be refreshed again and again, and gain no time.
		if lead := t.lead(*result); result.Expires.Sub(now) > lead/2*3 {
			result.Refresh = result.Expires.Add(-lead)
		} else {
			result.Refresh = time.Time{}
		}
	}
	return results
}

func (t *Tier[V]) loadInTurn(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	if nested(requests) { // its caller has a place, and all the others may be waiting likewise
		return next(ctx, requests)
	}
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

func nested(requests []client.Request) bool {
	return slices.ContainsFunc(requests, func(request client.Request) bool { return request.Nested })
}

func (t *Tier[V]) ttl(result client.Result[V]) time.Duration {
	if result.Err != nil {
		return t.config.NotFoundTTL
	}
	return t.config.TTL
}

// lead is how long before its expiry an entry is refreshed. It leaves time for a
// load, and for the other clients to look again.
func (t *Tier[V]) lead(result client.Result[V]) time.Duration {
	ttl := t.ttl(result)
	return min(ttl/2, max(ttl/10, 2*time.Second))
}
