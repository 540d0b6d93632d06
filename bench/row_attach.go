package main

import (
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client/rediscache"
)

func attachRow(b *bench) {
	const hot = 100
	server, cluster, ctx := b.StartRedis(), b.StartCluster(clusterSize, longRule), b.Context()
	connect := func(address string) *redis.Client {
		rdb := redis.NewClient(&redis.Options{Addr: address})
		b.Cleanup(func() { _ = rdb.Close() })
		return rdb
	}
	_, proxyAddress := cluster.StartProxy(server)
	plain, attached, proxied, caching := connect(server.Addr), connect(server.Addr), connect(proxyAddress), server.Rueidis(1<<20)
	front, err := rediscache.Attach(cluster.Clients(1)[0], attached, rediscache.Config{Prefixes: []string{keys.Prefix}})
	require.NoError(b, err)
	b.Cleanup(front.Close)

	value, sequence := strings.Repeat("v", 100), keys.Zipf(hot, size(b, 1<<14, 1<<7))
	for id := range hot {
		require.NoError(b, plain.Set(ctx, keys.Name(id), value, 0).Err())
		cluster.Heat(keys.Name(id))
	}
	get := func(rdb *redis.Client) func(string) bool {
		return func(key string) bool { return rdb.Get(ctx, key).Val() == value }
	}
	b.Await("the front to cache the hot keys", func() bool {
		misses := front.Stats().Misses
		return play(sequence, 1, get(attached)) == 0 && front.Stats().Misses == misses
	})
	ours, direct := &reader{read: get(attached)}, &reader{name: "a go-redis `GET` on loopback", read: get(plain)}
	rueidis := &reader{name: "rueidis `DoCache`", read: func(key string) bool {
		got, _ := caching.DoCache(ctx, caching.B().Get().Key(key).Cache(), longTTL).ToString()
		return got == value
	}}
	b.interleave(
		func(int) { b.Profile(func() { ours.turn(b, sequence, size(b, 16, 1)) }) },
		func(int) { direct.turn(b, sequence, 1) },
		func(int) { rueidis.turn(b, sequence, size(b, 16, 1)) },
	)
	require.Zero(b, ours.failures+direct.failures+rueidis.failures)

	write := func(rdb *redis.Client, into *report.Series) func(int) {
		return func(int) {
			for n := range size(b, 2000, 10) {
				start := time.Now()
				err := rdb.Set(ctx, keys.Name(hot+n), value, 0).Err()
				into.AddTime(time.Since(start), time.Microsecond)
				require.NoError(b, err)
			}
		}
	}
	var viaAttach, viaProxy, straight report.Series
	b.interleave(write(attached, &viaAttach), write(proxied, &viaProxy), write(plain, &straight))
	if !b.quick {
		require.Equal(b, len(viaAttach)+len(viaProxy), cluster.Sum("hotkey_invalidations_total"))
	}
	b.Compare(
		ours.against(direct, "A hit through `rediscache.Attach`", report.AtMostTimes(0.05)), ours.against(rueidis, "the same", report.Target{}),
		report.Line{Work: "A `SET` of a cacheable key through `Attach`, median", Unit: "µs", Ours: viaAttach.Median(), Peer: "a direct `SET`", Theirs: straight.Median()},
		report.Line{Work: "the same through the proxy", Unit: "µs", Ours: viaProxy.Median(), Peer: "a direct `SET`", Theirs: straight.Median()},
	)
}
