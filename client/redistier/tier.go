// Package redistier puts Redis between a client.Cache and its loader: one
// server, a Sentinel group or a Cluster.
//
//	tier, err := redistier.New[Product](rdb, redistier.Config{Namespace: "shop"})
//	products, err := client.NewCache(c, client.CacheConfig[Product]{Load: load, Tiers: []client.Tier[Product]{tier}})
//
// A miss leaves a token in the entry's place. Others wait for its holder, whose
// fill succeeds only if the token is still there. A delete removes the token, so
// a load that began before a write never fills Redis after it.
package redistier

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/redisconn"
)

// Tier is a client.Tier in Redis. It needs no closing.
type Tier[V any] struct {
	config   Config
	codec    Codec[V]
	redis    *redisconn.Conn
	loads    *semaphore.Weighted
	loadTime *loadTime
	sweeps   sweeps
	counts   counts
	// named says that a cache has asked for the store's name. See needsCopies.
	named atomic.Bool
	// scriptsOnly says that Redis is too old for a plainClaim.
	scriptsOnly atomic.Bool
}

// New returns a tier that stores values as JSON. It refuses a type that JSON
// would not restore whole, and leaves any such value out of Redis. It does not
// contact Redis.
func New[V any](rdb redis.UniversalClient, config Config) (*Tier[V], error) {
	codec, err := newCheckedJSON[V]()
	if err != nil {
		return nil, fmt.Errorf("redistier: %w; %s", err, otherCodecs)
	}
	return NewWithCodec(rdb, config, codec)
}

// NewWithCodec is New with another way to store values.
func NewWithCodec[V any](rdb redis.UniversalClient, config Config, codec Codec[V]) (*Tier[V], error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("redistier: %w", err)
	}
	if codec == nil {
		return nil, errors.New("redistier: the codec is nil")
	}
	config = config.withDefaults()
	t := &Tier[V]{config: config, codec: codec, loads: semaphore.NewWeighted(int64(config.MaxLoads)), loadTime: new(loadTime)}
	var err error
	t.redis, err = redisconn.New(rdb, redisconn.Config{
		Prefix: config.Namespace + marker, Timeout: config.Timeout, Patience: t.loadTime.patience(config.Timeout), Logger: config.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("redistier: %w", err)
	}
	return t, nil
}

// Describe names the store by its namespace and its Redis. The copies of split
// keys make it another store, as only a tier that splits vouches for deleting them.
func (t *Tier[V]) Describe() client.TierInfo {
	t.named.Store(true)
	what := "redis:" + t.config.Namespace
	if t.config.Split != nil {
		what += "+copies"
	}
	return client.TierInfo{Store: t.redis.StoreName(what, t.config.Place), TTL: max(t.config.TTL, t.config.NotFoundTTL)}
}

// Fetch answers from Redis, and asks next for the rest. It never fails because of Redis.
func (t *Tier[V]) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	entries := layer[V]{
		Tier: t, owner: true,
		name: func(request client.Request) string { return t.entryName(request.Key) },
		next: func(ctx context.Context, requests []client.Request) []client.Result[V] {
			return t.load(ctx, requests, next)
		},
	}
	if t.config.Split == nil {
		return entries.fetch(ctx, requests)
	}
	return t.throughCopies(ctx, requests, entries.fetch)
}

// Bypass asks next within MaxLoads, and leaves Redis alone.
func (t *Tier[V]) Bypass(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	t.counts.bypassed.Add(uint64(len(requests)))
	return t.load(ctx, requests, next)
}
