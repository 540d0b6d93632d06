package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

func invalidateRow(b *bench) {
	calls, ctx := size(b, 2000, 20), b.Context()
	redis := b.StartRedis()
	viaGoRedis, viaRueidis := redis.Admin, redis.Rueidis(0)

	// The hot keys are many, so that they have all the owners.
	var coldKeys, hotKeys []string
	for id := range 16 {
		coldKeys, hotKeys = append(coldKeys, keys.Name(id)), append(hotKeys, keys.Name(100+id))
	}
	cluster := b.StartCluster(clusterSize, longRule)
	clients := cluster.Clients(fleetSize)
	var caches []*client.Cache[string]
	for _, sdk := range clients {
		caches = append(caches, newEchoCache(b, sdk, longTTL))
	}
	cluster.Heat(hotKeys...)
	awaitCached := func(n int) {
		for _, cache := range caches {
			b.Await("the caches to hold the hot keys", func() bool { return cache.Stats().Cached == n })
		}
		b.Settle(clients...)
	}
	awaitCached(len(hotKeys))

	// A turn removes all its keys, one call at a time, and puts them back untimed.
	turn := func(into *report.Series, names []string, remove func(key string) error, restore func()) {
		for range max(1, calls/len(names)) {
			for _, key := range names {
				start := time.Now()
				err := remove(key)
				into.AddTime(time.Since(start), time.Microsecond)
				require.NoError(b, err)
			}
			restore()
		}
	}
	invalidate := func(key string) error { return caches[0].Invalidate(ctx, key) }
	reload := func() {
		for _, cache := range caches {
			require.Zero(b, cache.Stats().Cached, "values that outlived their invalidation")
			require.NoError(b, cache.Warm(ctx, hotKeys))
		}
		awaitCached(len(hotKeys))
	}
	set := func() {
		for _, key := range coldKeys {
			require.NoError(b, viaGoRedis.Set(ctx, key, key, 0).Err())
		}
	}
	set()
	var cold, hot, goRedis, rueidis report.Series
	b.interleave(
		func(int) { b.Profile(func() { turn(&cold, coldKeys, invalidate, func() {}) }) },
		func(int) { b.Profile(func() { turn(&hot, hotKeys, invalidate, reload) }) },
		func(int) {
			turn(&goRedis, coldKeys, func(key string) error { return viaGoRedis.Del(ctx, key).Err() }, set)
		},
		func(int) {
			turn(&rueidis, coldKeys, func(key string) error { return viaRueidis.Do(ctx, viaRueidis.B().Del().Key(key).Build()).Error() }, set)
		},
	)

	b.Settle(clients...)
	require.Equal(b, len(cold)+len(hot), cluster.Sum("hotkey_invalidations_total"))
	require.Equal(b, len(hot), cluster.Sum("hotkey_invalidations_pushed_total"))
	const peer = "a Redis DEL, by the faster of go-redis and rueidis"
	del := min(goRedis.Median(), rueidis.Median())
	b.Compare(
		report.Line{Work: "`Invalidate` of a cold key, median", Unit: "µs", Ours: cold.Median(), Peer: peer, Theirs: del, Target: report.AtMostTimes(3)},
		report.Line{Work: fmt.Sprintf("`Invalidate` of a hot key with %d clients, median", fleetSize), Unit: "µs", Ours: hot.Median(), Peer: peer, Theirs: del, Target: report.AtMostTimes(10)},
	)
}
