package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
)

// invalidateCrowdRow has many goroutines of one client remove keys, each with a call of its own.
func invalidateCrowdRow(b *bench) {
	callers, each, ctx := size(b, 2000, 10), size(b, 50, 2), b.Context()
	names := make([]string, callers*each)
	for i := range names {
		names[i] = keys.Name(i)
	}
	redis := b.StartRedis()
	cluster := b.StartCluster(clusterSize, nil)
	sdk := cluster.Clients(1)[0]
	cache := newEchoCache(b, sdk, longTTL)

	turn := func(into *report.Series, remove func(key string) error) {
		var crowd errgroup.Group
		start := time.Now()
		for caller := range callers {
			crowd.Go(func() error {
				for _, key := range names[caller*each:][:each] {
					if err := remove(key); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(b, crowd.Wait())
		into.Add(float64(len(names)) / time.Since(start).Seconds() / 1000)
	}
	var ours, goRedis report.Series
	b.interleave(
		func(int) {
			b.Profile(func() { turn(&ours, func(key string) error { return cache.Invalidate(ctx, key) }) })
		},
		func(int) { turn(&goRedis, func(key string) error { return redis.Admin.Del(ctx, key).Err() }) },
	)

	require.Equal(b, b.rounds*len(names), cluster.Sum("hotkey_invalidations_total"))
	b.Compare(report.Line{
		Work: fmt.Sprintf("`Invalidate` from %d callers", callers), Unit: "k/s", Ours: ours.Median(),
		Peer: "DEL through go-redis", Theirs: goRedis.Median(), Target: report.AtLeastTimes(2),
	})
}
