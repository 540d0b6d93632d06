package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/detector"
)

func accuracyRow(b *bench) {
	wanted, length := size(b, 100, 10), size(b, detector.DefaultWindow, time.Second)
	cluster := b.StartCluster(1, nil, "--memory", size(b, "7MiB", "1MiB"))
	node, clients := cluster.Nodes[0], cluster.Clients(fleetSize)
	capacity := node.Metric("hotkey_table_capacity_keys")
	require.GreaterOrEqual(b, capacity, size(b, 100_000, 1), "the table's capacity")

	// The table is full from the start, so the wanted keys must win their places.
	oneOff := wanted + 2*capacity
	b.Feed(node.GRPC, keys.Range(wanted, oneOff))
	evictedBefore := node.Metric("hotkey_table_evictions_total")

	oneOffs, wantedReads := size(b, 10, 2)*capacity, wanted*2*detector.DefaultThreshold
	total, done := oneOffs+wantedReads, 0
	exact, random := make([]int, oneOff+oneOffs), keys.Random(1)
	start := time.Now()
	b.Profile(func() {
		rig.Pace(b.Context(), total, float64(total)/length.Seconds(), func(i int) {
			id := oneOff
			if done < (i+1)*wantedReads/total { // evenly among the one-off keys, and each in turn
				id, done = done%wanted, done+1
			} else {
				oneOff++
			}
			exact[id]++
			clients[random.IntN(len(clients))].Observe(keys.Name(id))
		})
		length = time.Since(start)
	})
	b.Settle(clients...)
	evicted := node.Metric("hotkey_table_evictions_total") - evictedBefore
	require.Positive(b, evicted, "keys that the flood pushed out")

	// A key stays hot for far longer than the row, so the hot set shows every mistake.
	truly, found, mistaken := 0, 0, 0
	for _, count := range exact {
		if count >= detector.DefaultThreshold {
			truly++
		}
	}
	for _, key := range cluster.HotKeys() {
		if exact[keys.ID(key.GetKey())] >= detector.DefaultThreshold {
			found++
		} else {
			mistaken++
		}
	}
	b.Also(report.Table{
		Title: "Precision and recall in a flood",
		Method: fmt.Sprintf("Under the built-in rule, %d clients read %s one-off keys in %s, and %d keys evenly at twice the threshold. The node's table holds %s keys, and is full from the start.",
			fleetSize, report.Count(oneOffs), report.Figure(length.Seconds(), "s"), wanted, report.Count(capacity)),
		Header: []string{"Hot by exact counts", "Found", "False", "Precision", "Recall", "Evictions", "Target: all found, none false"},
		Rows: [][]string{{
			report.Count(truly), report.Count(found), report.Count(mistaken),
			report.Number(float64(found) / float64(found+mistaken)), report.Number(float64(found) / float64(truly)),
			report.Count(evicted), report.Verdict(found == truly && mistaken == 0),
		}},
	})
}
