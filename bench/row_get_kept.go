package main

import (
	"context"
	"fmt"
	"math"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
)

// coldRule counts every read, and makes no key hot or heavy.
var coldRule = []detector.Rule{{Window: longWindow, Threshold: math.MaxInt32, BytesThreshold: detector.MaxBytesThreshold}}

// getKeptRow times hits of keys that are not hot, whose reads are summed by key and reported.
func getKeptRow(b *bench) {
	for _, distinct := range size(b, []int{1000, cacheEntries}, []int{50}) {
		b.Within(func() { compareKeptHits(b, distinct) })
	}
}

func compareKeptHits(b *bench, distinct int) {
	sequence, passes := keys.Zipf(distinct, size(b, 1<<16, 1<<12)), size(b, 64, 1)
	names, ctx := keyNames(distinct), b.Context()
	cluster := b.StartCluster(clusterSize, coldRule)
	sdk := cluster.Clients(1)[0]
	cache, err := client.NewCache(sdk, client.CacheConfig[string]{
		Prefix: keys.Prefix, TTL: longTTL, Keep: client.KeepAll,
		Load: func(_ context.Context, key string) (string, error) { return key, nil },
	})
	require.NoError(b, err)
	require.NoError(b, cache.Warm(ctx, names))
	b.Settle(sdk) // by which the holds have been granted

	otter := otterReader(names)
	ours := &reader{finish: func() { b.Settle(sdk) }, read: func(key string) bool {
		_, err := cache.Get(ctx, key)
		return err == nil
	}}
	b.interleave(func(int) { b.Profile(func() { ours.turn(b, sequence, passes) }) }, func(int) { otter.turn(b, sequence, passes) })

	require.Zero(b, ours.failures+otter.failures, "reads that missed")
	require.Equal(b, b.rounds*passes*sequence.Len(), int(sdk.Stats().Hits), "hits")
	require.Empty(b, cluster.HotKeys())
	requireCounted(b, cluster, sequence, distinct, b.rounds*passes)
	b.Compare(ours.against(otter, fmt.Sprintf("`Cache.Get` of a kept key that is not hot, Zipf over %s keys, flushing included", report.Count(distinct)), report.AtMostTimes(1.25)))
}
