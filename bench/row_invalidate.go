package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

func invalidateRow(b *bench) {
	calls, ctx := size(b, 2000, 20), b.Context()
	redis := b.StartRedis()
	pair := peer.StartPair(b.Rig)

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
			require.NoError(b, redis.Admin.Set(ctx, key, key, 0).Err())
		}
	}
	set()
	var cold, hot, bare, del report.Series
	b.interleave(
		func(int) { b.Profile(func() { turn(&cold, coldKeys, invalidate, func() {}) }) },
		func(int) { b.Profile(func() { turn(&hot, hotKeys, invalidate, reload) }) },
		func(int) { turn(&bare, coldKeys, func(string) error { return pair.RoundTrip() }, func() {}) },
		func(int) {
			turn(&del, coldKeys, func(key string) error { return redis.Admin.Del(ctx, key).Err() }, set)
		},
	)

	b.Settle(clients...)
	require.Equal(b, len(cold)+len(hot), cluster.Sum("hotkey_invalidations_total"))
	require.Equal(b, len(hot), cluster.Sum("hotkey_invalidations_pushed_total"))
	const unheld, floor = "`Invalidate` of a key that nobody holds, median", "a bare gRPC stream's round trips to two servers at once"
	b.Compare(
		report.Line{Work: unheld, Unit: "µs", Ours: cold.Median(), Peer: floor, Theirs: bare.Median(), Target: report.AtMostTimes(1.5)},
		report.Line{Work: unheld, Unit: "µs", Ours: cold.Median(), Peer: "DEL through go-redis", Theirs: del.Median()},
		report.Line{Work: fmt.Sprintf("`Invalidate` of a key that %d clients hold, median", fleetSize), Unit: "µs", Ours: hot.Median(), Peer: floor, Theirs: bare.Median(), Target: report.AtMostTimes(4)},
	)
}
