package client

import (
	"context"
	"time"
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
	// Clear is Delete for all keys with a prefix. If it runs out of time it may
	// fail, and go on from there when it is called again.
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
	// Hot says that the key is hot, so that all clients may be asking for it.
	Hot bool
	// Refresh says that readers are still served the old value, so a tier has
	// time to renew an entry that is about to expire.
	Refresh bool
	// Nested says that a loader is reading. It must not queue behind other loads,
	// which may be waiting for it.
	Nested bool

	pastTiers bool // no tier is to be asked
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

	ends     time.Time // by CacheConfig.Expires, which ServeStale does not stretch
	loadedAt time.Time // a row that the origin gives past its end is not asked for again
}

// PartialError is what a Tier's Delete may return, unwrapped, when it failed for only some
// of its keys. The others then count as deleted.
type PartialError struct {
	Keys []string // that it failed for
	Err  error
}

func (e *PartialError) Error() string { return e.Err.Error() }
func (e *PartialError) Unwrap() error { return e.Err }
