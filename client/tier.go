package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// MaxParallelLoads is the most calls of Load that one Fetch makes at once, in a
// cache with no LoadMany. A Tier that caps the load on the origin must allow for it.
const MaxParallelLoads = 16

// Tier is a layer between a Cache's local memory and its loader, such as a
// shared cache or a filter. Every load passes through it, for hot keys and cold.
type Tier[V any] interface {
	// Fetch answers each request, in order, by itself or by asking next.
	Fetch(ctx context.Context, requests []Request, next Fetch[V]) []Result[V]
	// Delete is told that the keys were written. A Fetch that starts after it has
	// returned nil must not answer with what was loaded before it was called. If
	// it fails, the Cache calls it again until it succeeds, and meanwhile reads
	// those keys past the tier.
	Delete(ctx context.Context, keys []string) error
	// Clear is Delete for all keys with a prefix.
	Clear(ctx context.Context, prefix string) error
}

// TierDescriber is a Tier that says what it is. Any other counts as private to
// its process, so that every client has to delete from its own at each write.
type TierDescriber interface {
	Describe() TierInfo
}

// TierInfo describes a Tier.
type TierInfo struct {
	// Store names a store that processes share, in up to 200 bytes of UTF-8. For a
	// writer that lacks it, one client with a tier of that name does the delete.
	Store string
	// TTL is the longest that the store keeps anything.
	TTL time.Duration
	// Filter marks a tier that holds no values, and knows only which rows exist.
	// Update tells it of a key before the write as well, and the invalidation of a
	// prefix leaves it alone.
	Filter bool
}

// TierBypasser is a Tier with work to do even for keys that it cannot be trusted
// with, such as capping the load on the origin.
type TierBypasser[V any] interface {
	// Bypass is Fetch for keys whose Delete is still owed. It must ask next.
	Bypass(ctx context.Context, requests []Request, next Fetch[V]) []Result[V]
}

// Fetch answers up to 1,000 requests for distinct keys, in order.
type Fetch[V any] func(ctx context.Context, requests []Request) []Result[V]

// Request asks for one key.
type Request struct {
	Key string
	// Hot says that the result will be cached locally.
	Hot bool
	// Refresh says that readers are still served the old value, so a tier has
	// time to renew an entry that is about to expire.
	Refresh bool
	// Nested says that a loader is reading. It must not queue behind other loads,
	// which may be waiting for it.
	Nested bool
}

// Result answers one Request.
type Result[V any] struct {
	Value V
	Err   error // ErrNotFound for a row that does not exist
	// Expires, unless it is zero, is when all copies must expire at the latest.
	Expires time.Time
	// Refresh, unless it is zero, is when a local copy that is being read should
	// be fetched again, with Request.Refresh set.
	Refresh time.Time
}

func (c *Cache[V]) chainTiers() Fetch[V] {
	fetch := Fetch[V](c.fetchOrigin)
	for _, tier := range slices.Backward(c.config.Tiers) {
		next := fetch
		fetch = func(ctx context.Context, requests []Request) []Result[V] { return tier.Fetch(ctx, requests, next) }
	}
	return fetch
}

// deleteFromTiers goes from the origin outwards, so that no tier copies an old
// value back from the one behind it.
func (c *Cache[V]) deleteFromTiers(ctx context.Context, keys []string, all bool) (err error) {
	for _, tier := range slices.Backward(c.config.Tiers) {
		if all {
			err = errors.Join(err, tier.Clear(ctx, c.config.Prefix))
		}
		if len(keys) > 0 {
			err = errors.Join(err, tier.Delete(ctx, keys))
		}
	}
	return err
}

func (c *Cache[V]) fetchOrigin(ctx context.Context, requests []Request) []Result[V] {
	results := make([]Result[V], len(requests))
	switch {
	case len(requests) == 0:
	case len(requests) == 1 && c.config.Load != nil:
		c.loadOne(ctx, requests[0].Key, &results[0])
	case c.config.LoadMany != nil:
		c.loadMany(ctx, requests, results)
	default:
		var loads errgroup.Group
		loads.SetLimit(MaxParallelLoads)
		for i, request := range requests {
			loads.Go(func() error {
				c.loadOne(ctx, request.Key, &results[i])
				return nil
			})
		}
		_ = loads.Wait()
	}
	return results
}

func (c *Cache[V]) loadOne(ctx context.Context, key string, result *Result[V]) {
	defer c.timeLoads(1)()
	guard(func(err error) { result.Err = err }, func() {
		if value, err := c.config.Load(ctx, key); err != nil {
			result.Err = err
		} else {
			result.Value = value
		}
	})
}

func (c *Cache[V]) loadMany(ctx context.Context, requests []Request, results []Result[V]) {
	defer c.timeLoads(len(requests))()
	keys := make([]string, len(requests))
	for i, request := range requests {
		keys[i] = request.Key
	}
	guard(func(err error) { failAll(results, err) }, func() {
		values, err := c.config.LoadMany(ctx, keys)
		for i, request := range requests {
			switch value, found := values[request.Key]; {
			case err != nil && !errors.Is(err, ErrNotFound):
				results[i].Err = err
			case found:
				results[i].Value = value
			default:
				results[i].Err = ErrNotFound
			}
		}
	})
}

func (c *Cache[V]) timeLoads(keys int) (stop func()) {
	c.handle.loads.Add(uint64(keys))
	start := c.client.clock.Now()
	return func() { c.handle.loadTime.Add(int64(c.client.clock.Now() - start)) }
}

// guard runs a user's code, and passes a panic or a runtime.Goexit in it to fail.
// Loads have goroutines of their own, where a panic would end the process.
func guard(fail func(error), run func()) {
	returned := false
	defer func() {
		if cause := recover(); !returned {
			fail(fmt.Errorf("hotkey: the load panicked: %v\n%s", cause, debug.Stack()))
		}
	}()
	run()
	returned = true
}
