package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

// manyRow reads the same keys with GetMany in calls of several sizes. A key should cost no more in a larger call.
func manyRow(b *bench) {
	const usual = 1000
	names, ctx := keys.InOrder(0, size(b, 10*usual, 200)).All(), b.Context()
	sdks := b.StartCluster(clusterSize, coldRule).Clients(4)
	open := func(sdk *client.Client, config client.CacheConfig[product]) *client.Cache[product] {
		cache, err := client.NewCache(sdk, config)
		require.NoError(b, err)
		return cache
	}
	memory := open(sdks[0], client.CacheConfig[product]{Load: loadProduct, Keep: client.KeepAll, TTL: longTTL})
	require.NoError(b, memory.Warm(ctx, names))
	b.Settle(sdks[0]) // by which the holds have been granted
	sources := []struct {
		name   string
		cache  *client.Cache[product]
		passes int
		loads  bool
	}{
		{"local memory", memory, 10, false},
		{"the Redis tier", storeProducts(b, sdks[1], names).cache, 1, false},
		{"`LoadMany`", open(sdks[2], client.CacheConfig[product]{LoadMany: loadProducts}), 4, true},
		{"`Load`", open(sdks[3], client.CacheConfig[product]{Load: loadProduct}), 4, true},
	}
	table := report.Table{
		Title: "GetMany", Method: fmt.Sprintf("The time for each of %s keys, by the size of a call. Loaders return at once.", report.Count(len(names))),
		Header: []string{"From"},
	}
	sizes := []int{10, 100, usual, 10 * usual}
	for _, atOnce := range sizes {
		table.Header = append(table.Header, report.Count(atOnce)+" keys")
	}
	for _, source := range sources {
		times, before := make([]report.Series, len(sizes)), source.cache.Stats().Loads
		var sides []func(int)
		for i, atOnce := range sizes {
			sides = append(sides, func(int) {
				start, found := time.Now(), 0
				for range source.passes {
					for some := range slices.Chunk(names, atOnce) {
						rows, _ := source.cache.GetMany(ctx, some)
						found += len(rows)
					}
				}
				require.Equal(b, source.passes*len(names), found, "rows")
				times[i].Add(float64(time.Since(start)) / float64(found))
			})
		}
		b.Profile(func() { b.interleave(sides...) })
		require.Equal(b, source.loads, source.cache.Stats().Loads > before, "whether reads from %s reached the origin", source.name)
		cells := []string{source.name}
		for _, series := range times {
			cells = append(cells, report.Figure(series.Median(), "ns"))
		}
		table.Add(cells...)
		b.Compare(report.Line{
			Work: fmt.Sprintf("`GetMany` from %s, for each of %s keys", source.name, report.Count(10*usual)), Unit: "ns", Ours: times[3].Median(),
			Peer: "itself with " + report.Count(usual), Theirs: times[2].Median(), Target: report.AtMostTimes(1.5),
		})
	}
	b.Also(table)
}

func loadProducts(ctx context.Context, keys []string) (map[string]product, error) {
	rows := make(map[string]product, len(keys))
	for _, key := range keys {
		rows[key], _ = loadProduct(ctx, key)
	}
	return rows, nil
}
