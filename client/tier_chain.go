package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/detector"
)

// chain is a cache's tiers, around its loader.
type chain[V any] struct {
	tiers []Tier[V]
	owed  *writes.Ledger
	first Fetch[V]
}

func newChain[V any](config CacheConfig[V], owed *writes.Ledger, origin Fetch[V]) *chain[V] {
	tiers, origin := config.Tiers, ending(origin, config.Expires)
	c := &chain[V]{tiers: tiers, owed: owed, first: origin}
	if len(tiers) > 0 {
		c.first = func(ctx context.Context, requests []Request) []Result[V] {
			now, results := time.Now(), origin(ctx, requests)
			for i := range results {
				results[i].loadedAt = now
			}
			return results
		}
	}
	for i := range slices.Backward(tiers) {
		// A tier may give back the value alone, or one from a client that knew no end for it.
		c.first = ending(c.through(i, behind(i+1, c.first)), config.Expires)
	}
	return c
}

// fetch never returns what a tier has kept past its expiry. That can happen when
// the tier that sets Expires stands in front of the one that stores.
func (c *chain[V]) fetch(ctx context.Context, requests []Request) []Result[V] {
	if len(c.tiers) == 0 {
		return c.first(ctx, requests)
	}
	for i, request := range requests {
		requests[i].pastTiers = !detector.Countable(request.Key) // no other writer could invalidate it
	}
	asked := time.Now()
	results := c.first(ctx, requests)
	var places []int
	var keys []string
	for i, result := range results {
		if result.loadedAt.Before(asked) && !result.Expires.IsZero() && !result.Expires.After(asked) {
			places, keys = append(places, i), append(keys, requests[i].Key)
			requests[i].pastTiers = true
		}
	}
	if len(places) == 0 {
		return results
	}
	for _, tier := range slices.Backward(c.tiers) {
		if !describe(tier).Filter {
			_ = tier.Delete(ctx, keys) // if it fails, the next read comes this way too
		}
	}
	fetchSome(ctx, c.first, requests, places, results)
	return results
}

// through asks one tier, but goes past it for the keys that it may hold an old answer for.
func (c *chain[V]) through(place int, next Fetch[V]) Fetch[V] {
	tier := c.tiers[place]
	checked := func(fetch func(context.Context, []Request, Fetch[V]) []Result[V]) Fetch[V] {
		return func(ctx context.Context, requests []Request) []Result[V] {
			results := fetch(ctx, requests, next)
			if len(results) != len(requests) {
				return slices.Repeat([]Result[V]{{Err: fmt.Errorf("hotkey: the tier %T gave %d results for %d requests", tier, len(results), len(requests))}}, len(requests))
			}
			return results
		}
	}
	ask, bypass := checked(tier.Fetch), next
	if b, ok := tier.(TierBypasser[V]); ok {
		bypass = checked(b.Bypass)
	}
	return func(ctx context.Context, requests []Request) []Result[V] {
		if c.owed.TrustsAll() && !slices.ContainsFunc(requests, func(r Request) bool { return r.pastTiers }) {
			return ask(ctx, requests)
		}
		var trusted, distrusted []int
		for i, request := range requests {
			if request.pastTiers || c.owed.Distrusts(place, request.Key) {
				distrusted = append(distrusted, i)
			} else {
				trusted = append(trusted, i)
			}
		}
		results := make([]Result[V], len(requests))
		fetchSome(ctx, ask, requests, trusted, results)
		fetchSome(ctx, bypass, requests, distrusted, results)
		return results
	}
}

// fetchSome fetches the requests at some places, into the results at the same places.
func fetchSome[V any](ctx context.Context, fetch Fetch[V], requests []Request, places []int, results []Result[V]) {
	if len(places) == 0 {
		return
	}
	some := make([]Request, len(places))
	for n, i := range places {
		some[n] = requests[i]
	}
	for n, result := range fetch(ctx, some) {
		results[places[n]] = result
	}
}

func describe[V any](tier Tier[V]) TierInfo {
	if d, ok := tier.(TierDescriber); ok {
		return d.Describe()
	}
	return TierInfo{}
}

// target returns the cache as a writer sees it.
func (c CacheConfig[V]) target() writes.Target {
	target := writes.Target{Prefix: c.Prefix, AgainAfter: c.InvalidateAgainAfter}
	for _, tier := range c.Tiers {
		info := describe(tier)
		target.Tiers = append(target.Tiers, writes.Tier{
			Store: info.Store, TTL: info.TTL, Filter: info.Filter,
			Clear: func(ctx context.Context, prefix string) error {
				return guarded(func() error { return tier.Clear(ctx, prefix) })
			},
			Delete: func(ctx context.Context, keys []string) ([]string, error) {
				err := guarded(func() error { return tier.Delete(ctx, keys) })
				return failedKeys(keys, err), err
			},
		})
	}
	return target
}

// guarded turns a panic into an error, since retries have goroutines of their own.
func guarded(run func() error) (err error) {
	loads.Guard(func(cause error) { err = cause }, func() { err = run() })
	return err
}

// failedKeys believes a PartialError only as it stands: one that is wrapped or
// joined, or that names other keys, may not tell the whole story.
func failedKeys(keys []string, err error) []string {
	if err == nil {
		return nil
	}
	partial, ok := err.(*PartialError) //nolint:errorlint // see above
	if !ok || len(partial.Keys) == 0 {
		return keys
	}
	asked := make(map[string]bool, len(keys))
	for _, key := range keys {
		asked[key] = true
	}
	if slices.ContainsFunc(partial.Keys, func(key string) bool { return !asked[key] }) {
		return keys
	}
	return partial.Keys
}
