package main

import (
	"context"
	"fmt"
	"time"

	"github.com/go-kratos/aegis/hotkey"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/internal/clock"
)

// drainEvery is the pace that a node gives to a small fleet.
const drainEvery = 10 * time.Millisecond

func observeRow(b *bench) {
	distinct := size(b, 1_000_000, 10_000)
	sequence := keys.Zipf(distinct, size(b, 1<<22, 1<<14))
	cluster := b.StartCluster(clusterSize, longRule)
	sdk := cluster.Clients(1)[0]

	ours := &reader{read: func(key string) bool { sdk.Observe(key); return true }, finish: func() { b.Settle(sdk) }}
	// Either way to use the map may be the faster, so we must match both.
	kept, drained := stripedReader("never emptied", peer.NewStripedMap()), peer.NewStripedMap()
	emptied, keeper := stripedReader(fmt.Sprint("emptied every ", drainEvery), drained), heavyKeeperReader(b)
	play(sequence, 1, ours.read) // tables grow to their size before they are timed
	play(sequence, 1, kept.read)
	ours.finish()
	b.interleave(
		func(int) { b.Profile(func() { ours.turn(b, sequence, 1) }) },
		func(int) { kept.turn(b, sequence, 1) },
		func(int) {
			b.Go(func(ctx context.Context) {
				for clock.Sleep(ctx, drainEvery) {
					drained.Drain()
				}
			})
			emptied.turn(b, sequence, 1)
		},
		func(int) { keeper.turn(b, sequence, 1) },
	)

	requireCounted(b, cluster, sequence, distinct, 1+b.rounds)

	work := fmt.Sprintf("`Observe`, Zipf over %s keys, flushing included", report.Count(distinct))
	b.Compare(
		ours.against(kept, work, report.AtMostTimes(1)),
		ours.against(emptied, "the same", report.AtMostTimes(1)),
		ours.against(keeper, "the same", report.Target{}),
	)
	// The clock alone would hide the flushing, which runs on another core.
	for _, striped := range []*reader{kept, emptied} {
		b.Compare(report.Line{
			Work: "the same, in CPU time of the whole process", Unit: "ns", Ours: ours.cpu.Median(),
			Peer: striped.name, Theirs: striped.cpu.Median(), Target: report.AtMostTimes(1),
		})
	}
	b.Compare(report.Line{Work: "the same, allocations in the whole process for each read", Ours: ours.allocations.Median(), Target: report.AtMost(noAllocations)})
}

// requireCounted fails unless the nodes have counted a sequence exactly so many times over.
func requireCounted(b *bench, cluster *rig.Cluster, sequence keys.Sequence, distinct, passes int) {
	exact := make([]int, distinct)
	for i := range sequence.Len() {
		exact[keys.ID(sequence.At(i))] += passes
	}
	for id := 0; id < distinct; id += 1 + id/8 { // from the hottest key far into the tail
		require.Equal(b, exact[id], cluster.Count(keys.Name(id)), "the count of %s", keys.Name(id))
	}
}

func stripedReader(use string, striped *peer.StripedMap) *reader {
	return &reader{name: "a map under 64 striped locks, " + use, read: func(key string) bool { striped.Add(key); return true }}
}

func heavyKeeperReader(b *bench) *reader {
	keeper, err := hotkey.NewHotkey(&hotkey.Option{HotKeyCnt: 100})
	require.NoError(b, err)
	return &reader{name: "aegis HeavyKeeper, top 100", read: func(key string) bool { keeper.Add(key, 1); return true }}
}
