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
	"reflect"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/hotkey/hotkey/client"
)

// Tier is a client.Tier in Redis. It runs nothing between calls, and needs no closing.
type Tier[V any] struct {
	config   Config
	codec    Codec[V]
	redis    *conn
	breaker  *breaker
	loads    *semaphore.Weighted
	distrust distrust
	counts   counts
}

// New returns a tier that stores values as JSON. It refuses a type that JSON
// would not restore whole. It does not contact Redis.
func New[V any](rdb redis.UniversalClient, config Config) (*Tier[V], error) {
	codec, err := newShapedJSON[V]()
	if err != nil {
		return nil, fmt.Errorf("redistier: %w; pass NewWithCodec a codec that keeps it, or redistier.JSON to do without", err)
	}
	return NewWithCodec(rdb, config, codec)
}

// NewWithCodec is New with another way to store values.
func NewWithCodec[V any](rdb redis.UniversalClient, config Config, codec Codec[V]) (*Tier[V], error) {
	if err := errors.Join(checkClient(rdb), config.check()); err != nil {
		return nil, fmt.Errorf("redistier: %w", err)
	}
	if codec == nil {
		return nil, errors.New("redistier: the codec is nil")
	}
	config = config.withDefaults()
	cluster, _ := rdb.(*redis.ClusterClient)
	return &Tier[V]{
		config: config, codec: codec, redis: &conn{client: rdb, cluster: cluster, timeout: config.Timeout},
		breaker: newBreaker(config), loads: semaphore.NewWeighted(int64(config.MaxLoads)),
	}, nil
}

// checkClient refuses a Ring, which moves keys while a shard is down and so loses
// deletes, and a wrapper, which would hide that Redis is a Cluster.
func checkClient(rdb redis.UniversalClient) error {
	switch rdb.(type) {
	case *redis.Client, *redis.ClusterClient:
		if !reflect.ValueOf(rdb).IsNil() {
			return nil
		}
	case nil:
	default:
		return fmt.Errorf("the Redis client must be a *redis.Client or a *redis.ClusterClient, not a %T", rdb)
	}
	return errors.New("the Redis client is nil")
}

// Fetch answers from Redis, and asks next for the rest. It never fails because of Redis.
func (t *Tier[V]) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	origin := func(ctx context.Context, requests []client.Request) []client.Result[V] {
		return t.load(ctx, requests, next)
	}
	entries := layer[V]{Tier: t, name: t.entryName, next: origin, maxWait: t.config.MaxWait}

	var distrusted, split, plain []int
	for i, request := range requests {
		switch {
		case t.distrust.has(request.Key):
			distrusted = append(distrusted, i)
		case t.redis.cluster != nil && t.config.Split != nil && t.config.Split(request):
			split = append(split, i)
		default:
			plain = append(plain, i)
		}
	}
	t.counts.bypassed.Add(uint64(len(distrusted)))
	results := make([]client.Result[V], len(requests))
	answer(ctx, origin, requests, distrusted, results)
	answer(ctx, t.throughCopies(entries.fetch), requests, split, results)
	answer(ctx, entries.fetch, requests, plain, results)
	return results
}

// answer fetches the requests at some indexes, into the results at the same indexes.
func answer[V any](ctx context.Context, fetch client.Fetch[V], requests []client.Request, indexes []int, results []client.Result[V]) {
	if len(indexes) == 0 {
		return
	}
	some := make([]client.Request, len(indexes))
	for n, i := range indexes {
		some[n] = requests[i]
	}
	for n, result := range fetch(ctx, some) {
		results[indexes[n]] = result
	}
}
