package main

import (
	"context"

	"github.com/maypok86/otter/v2"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
)

// trackedEntryBytes is about what rueidis charges for an entry, as it caps bytes and not entries.
const trackedEntryBytes = valueBytes + 400

// direct is a client with no cache, and the loader of those that have one.
func (r replay) direct() getter {
	c := r.masters[0].Rueidis(0)
	return func(ctx context.Context, key string) (string, error) {
		return c.Do(ctx, c.B().Get().Key(key).Build()).ToString()
	}
}

func (r replay) otter(entries int) func() getter {
	return func() getter {
		cache, load := newOtter[string](entries, gainTTL), otter.LoaderFunc[string, string](r.direct())
		// Or its values would be freed in the midst of the next side's measurement.
		r.Cleanup(func() { cache.InvalidateAll(); cache.CleanUp(); cache.StopAllGoroutines() })
		return func(ctx context.Context, key string) (string, error) { return cache.Get(ctx, key, load) }
	}
}

func (r replay) tracking() getter {
	c := r.masters[0].Rueidis(cacheEntries * trackedEntryBytes / len(r.masters))
	return func(ctx context.Context, key string) (string, error) {
		return c.DoCache(ctx, c.B().Get().Key(key).Cache(), gainTTL).ToString()
	}
}

// withHotkey also returns the most values that a client held at the end.
func (r replay) withHotkey(name string, rule detector.Rule) (o outcome, held int) {
	r.Within(func() {
		cluster := r.StartCluster(clusterSize, []detector.Rule{rule})
		before := rig.LiveMemory()
		clients := cluster.Clients(fleetSize)
		var fleet []getter
		for _, sdk := range clients {
			cache, err := client.NewCache(sdk, client.CacheConfig[string]{Load: r.direct(), TTL: gainTTL, MaxEntries: cacheEntries})
			require.NoError(r, err)
			fleet = append(fleet, cache.Get)
		}
		r.Profile(func() { o = r.play(name, fleet, float64(r.rate), before) })

		r.Settle(clients...)
		reads := 0
		for _, sdk := range clients {
			stats := sdk.Stats()
			reads, held = reads+int(stats.Hits+stats.Misses), max(held, stats.Cached)
		}
		require.Equal(r, len(r.reads), reads, "hits and misses")
	})
	return o, held
}
