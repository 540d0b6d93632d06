package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"github.com/maypok86/otter/v2"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
)

const (
	// cacheEntries is the default capacity of a client.Cache, and so that of its peers.
	cacheEntries = 10_000
	// longTTL outlasts a row, so that no value expires while another side has its turn.
	longTTL = time.Hour
)

func getRow(b *bench) {
	distinct := size(b, 1000, 50)
	sequence, passes := keys.Zipf(distinct, size(b, 1<<16, 1<<12)), size(b, 64, 1)
	names := keyNames(distinct)
	peers := []*reader{otterReader(names), ristrettoReader(b, names), rueidisReader(b, names), floorReader(names)}
	hot := startHotCache(b, names...)
	ours := &reader{read: hot.read}
	sides := []func(int){func(int) { b.Profile(func() { ours.turn(b, sequence, passes) }) }}
	for _, peer := range peers {
		sides = append(sides, func(int) { peer.turn(b, sequence, passes) })
	}
	b.interleave(sides...)

	hot.requireAllHit(b, b.rounds*passes*sequence.Len())
	for _, r := range append(peers, ours) {
		require.Zero(b, r.failures, "reads of %q that missed", r.name)
	}
	b.Compare(ours.against(peers[0], fmt.Sprintf("`Cache.Get` of a hot key, Zipf over %s keys", report.Count(distinct)), report.AtMostTimes(0.9)))
	for _, peer := range peers[1:] {
		b.Compare(ours.against(peer, "the same", report.Target{}))
	}
	b.Compare(report.Line{Work: "the same, allocations in the whole process for each read", Ours: ours.allocations.Median(), Target: report.AtMost(noAllocations)})
}

// keyNames returns the first n keys.
func keyNames(n int) (names []string) {
	for id := range n {
		names = append(names, keys.Name(id))
	}
	return names
}

// hotCache is a cache, linked to a cluster, that holds all the keys which are read.
type hotCache struct {
	cluster *rig.Cluster
	sdk     *client.Client
	read    func(key string) bool
}

func startHotCache(b *bench, names ...string) hotCache {
	cluster := b.StartCluster(clusterSize, longRule)
	sdk := cluster.Clients(1)[0]
	cache := newEchoCache(b, sdk, longTTL)
	cluster.Heat(names...)
	b.Await("the cache to fill", func() bool { return cache.Stats().Cached == len(names) })
	b.Settle(sdk) // by which the holds have been granted
	ctx := b.Context()
	return hotCache{cluster, sdk, func(key string) bool {
		_, err := cache.Get(ctx, key)
		return err == nil
	}}
}

// newEchoCache returns a cache in which a key is its own value.
func newEchoCache(b *bench, sdk *client.Client, ttl time.Duration) *client.Cache[string] {
	cache, err := client.NewCache(sdk, client.CacheConfig[string]{
		Prefix: keys.Prefix, TTL: ttl,
		Load: func(_ context.Context, key string) (string, error) { return key, nil },
	})
	require.NoError(b, err)
	return cache
}

// requireAllHit fails unless every read was a hit, and the nodes have counted each one.
func (h hotCache) requireAllHit(b *bench, reads int) {
	b.Settle(h.sdk)
	require.Equal(b, reads, int(h.sdk.Stats().Hits), "hits")
	counted := 0
	for _, key := range h.cluster.HotKeys() {
		counted += int(key.GetCount()) - detector.DefaultThreshold // which made it hot
	}
	require.Equal(b, reads, counted, "reads that the nodes counted")
}

func newOtter[V any](entries int, ttl time.Duration) *otter.Cache[string, V] {
	return otter.Must(&otter.Options[string, V]{MaximumSize: entries, ExpiryCalculator: otter.ExpiryWriting[string, V](ttl)})
}

func otterReader(names []string) *reader {
	cache := newOtter[string](cacheEntries, longTTL)
	for _, key := range names {
		cache.Set(key, key)
	}
	return &reader{name: "otter `GetIfPresent` with expiry", read: func(key string) bool {
		_, ok := cache.GetIfPresent(key)
		return ok
	}}
}

func ristrettoReader(b *bench, names []string) *reader {
	cache, err := ristretto.NewCache(&ristretto.Config[string, string]{
		NumCounters: 10 * cacheEntries, MaxCost: cacheEntries, BufferItems: 64, IgnoreInternalCost: true,
	})
	require.NoError(b, err)
	b.Cleanup(cache.Close)
	for _, key := range names {
		cache.SetWithTTL(key, key, 1, longTTL)
	}
	cache.Wait()
	return &reader{name: "ristretto `Get` with expiry", read: func(key string) bool {
		_, ok := cache.Get(key)
		return ok
	}}
}

func rueidisReader(b *bench, names []string) *reader {
	c, ctx := b.StartRedis().Rueidis(128<<20), b.Context()
	read := func(key string) bool { return c.DoCache(ctx, c.B().Get().Key(key).Cache(), longTTL).IsCacheHit() }
	for _, key := range names {
		require.NoError(b, c.Do(ctx, c.B().Set().Key(key).Value(key).Build()).Error())
		read(key)
	}
	return &reader{name: "rueidis `DoCache`", read: read}
}

func floorReader(names []string) *reader {
	counters, start := map[string]*atomic.Uint64{}, time.Now()
	for _, key := range names {
		counters[key] = new(atomic.Uint64)
	}
	return &reader{name: "floor: a clock read, a map and a counter", read: func(key string) bool {
		counters[key].Add(1)
		return time.Since(start) < longTTL
	}}
}
