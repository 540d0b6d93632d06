package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
)

const (
	soakSamples = 12
	// A figure is flat if its peak in the last third is at most this much above that in the middle third.
	flatWithin = 0.1
	// Of so many reads, one is followed by an invalidation.
	readsPerWrite = 200
	// The keys are all new this often, so that hot keys keep coming and going.
	shiftEvery = 15 * time.Second
)

func soakRow(b *bench) {
	const distinct = 1_000_000
	length, rate := size(b, b.soak, min(b.soak, time.Second)), size(b, fleetReadRate, 2000)
	sequence := keys.Zipf(distinct, size(b, 1<<20, 1<<12))
	cluster := b.StartCluster(clusterSize, nil)
	clients := cluster.Clients(fleetSize)
	var caches []*client.Cache[string]
	for _, sdk := range clients {
		caches = append(caches, newEchoCache(b, sdk, gainTTL))
	}

	reads, start := 0, time.Now()
	traffic := func(caches []*client.Cache[string]) {
		rig.Pace(b.Context(), max(1, int(float64(rate)*length.Seconds()/soakSamples)), float64(rate), func(int) {
			shift := reads / (rate * int(shiftEvery.Seconds())) * distinct
			key, cache := keys.Name(shift+keys.ID(sequence.At(reads%sequence.Len()))), caches[reads%len(caches)]
			_, err := cache.Get(b.Context(), key)
			if reads++; err == nil && reads%readsPerWrite == 0 {
				err = cache.Invalidate(b.Context(), key)
			}
			require.NoError(b, err)
		})
	}
	table := report.Table{
		Title: fmt.Sprintf("A soak of %v", length),
		Method: fmt.Sprintf("%d nodes and %d clients, and one more client that is replaced at each sample. %s reads a second by Zipf, over keys that change every %v; "+
			"one in %d is invalidated. Flat means that the last third's peak is at most %.0f%% above the middle third's.",
			clusterSize, fleetSize, report.Count(rate), shiftEvery, readsPerWrite, 100*flatWithin),
		Header: []string{"After", "Nodes' RSS, MiB", "Nodes' goroutines", "Clients' live memory, MiB", "Clients' goroutines"},
	}
	columns := make([]report.Series, len(table.Header)-1)
	for range soakSamples {
		b.Within(func() {
			visitor := cluster.Clients(1)[0]
			b.Profile(func() { traffic(append(slices.Clone(caches), newEchoCache(b, visitor, gainTTL))) })
			b.Settle(visitor)
		})
		require.NoError(b, b.Context().Err())
		rss := 0.0
		for _, n := range cluster.Nodes {
			rss += n.RSS()
		}
		memory := rig.LiveMemory() - float64(len(sequence))
		cells := []string{time.Since(start).Round(time.Second).String()}
		for i, x := range []float64{rss / (1 << 20), float64(cluster.Sum("go_goroutines")), memory / (1 << 20), float64(runtime.NumGoroutine())} {
			columns[i].Add(x)
			cells = append(cells, report.Number(x))
		}
		table.Add(cells...)
	}
	runtime.KeepAlive(sequence)
	b.Settle(clients...)
	require.Positive(b, cluster.Sum("hotkey_report_entries_total"))
	require.Equal(b, reads/readsPerWrite, cluster.Sum("hotkey_invalidations_total"))

	verdicts := []string{"Target: flat"}
	for _, column := range columns {
		const third = soakSamples / 3
		verdicts = append(verdicts, report.Verdict(slices.Max(column[2*third:]) <= (1+flatWithin)*slices.Max(column[third:2*third])))
	}
	table.Add(verdicts...)
	b.Also(table)
}
