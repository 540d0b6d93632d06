package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

var keepNames = map[client.Keep]string{client.KeepHot: "KeepHot", client.KeepAll: "KeepAll"}

// missRow reads many more keys in turn than a cache has room for, with a loader that returns at once.
func missRow(b *bench) {
	reads, cluster := size(b, 200_000, 500), b.StartCluster(clusterSize, nil)
	var loads atomic.Int64
	load := func(_ context.Context, key string) (string, error) {
		loads.Add(1)
		return key, nil
	}
	var sides []func(int)
	side := func(name string, ctx context.Context, start func() loader) *reader {
		r, nth := &reader{name: name}, len(sides)
		sides = append(sides, func(int) {
			get, sequence := start(), keys.InOrder(nth*reads, reads)
			r.read = func(key string) bool {
				value, err := get(ctx, key)
				return err == nil && value == key
			}
			loads.Store(0)
			r.turn(b, sequence, 1)
			require.Zero(b, r.failures)
			require.EqualValues(b, reads, loads.Load(), "loads")
		})
		return r
	}
	peer := side("otter's loading `Get`", b.Context(), func() loader {
		cache, loader := newOtter[string](cacheEntries, gainTTL), otter.LoaderFunc[string, string](load)
		b.Cleanup(func() { cache.StopAllGoroutines() })
		return func(ctx context.Context, key string) (string, error) { return cache.Get(ctx, key, loader) }
	})
	var works []string
	var ours []*reader
	for _, keep := range []client.Keep{client.KeepHot, client.KeepAll} {
		for _, ctx := range []context.Context{context.Background(), b.Context()} {
			kind := "a context that can end"
			if ctx.Done() == nil {
				kind = "`context.Background`"
			}
			works = append(works, fmt.Sprintf("A miss of a cold key, with %s and %s", keepNames[keep], kind))
			ours = append(ours, side("", ctx, func() loader {
				sdk := cluster.Clients(1)[0]
				cache, err := client.NewCache(sdk, client.CacheConfig[string]{Keep: keep, Load: load})
				require.NoError(b, err)
				b.Cleanup(func() { b.Settle(sdk) })
				return cache.Get
			}))
		}
	}
	for i, turn := range sides[1:] {
		sides[1+i] = func(round int) { b.Profile(func() { turn(round) }) }
	}
	floor := side("the loader alone, on a goroutine that its reader can leave", b.Context(), func() loader {
		return handOff(b, load)
	})
	b.interleave(sides...)
	for i, r := range ours {
		b.Compare(r.against(peer, works[i], report.AtMostTimes(1)),
			report.Line{Work: "the same, allocations", Ours: r.allocations.Median(), Peer: peer.name, Theirs: peer.allocations.Median()},
			r.against(floor, "the same, beside its floor", report.Target{}))
	}
}
