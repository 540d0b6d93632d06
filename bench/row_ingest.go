package main

import (
	"fmt"
	"iter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
)

// ingestRow fills each server with keys in order, and then times keys drawn at
// random: a table that is read in the order of its filling misses no cache.
func ingestRow(b *bench) {
	live, entries := size(b, 1_000_000, 10_000), size(b, 10_000_000, 20_000)
	redisEntries := entries / 10 // the beginning of the same sequence, and about as long in time

	redis := b.StartRedis()
	redis.Feed(keys.Range(0, live), longWindow)
	node := startFedNode(b)
	node.feed(keys.Range(0, live))
	bare, bareAddress := peer.StartBare(b.Rig, live)
	b.Feed(bareAddress, keys.Range(0, live))

	var ours, theirs, ceiling report.Series
	perCPUSecond := func(entries int, cpu time.Duration) float64 { return float64(entries) / 1e6 / cpu.Seconds() }
	b.interleave(
		func(round int) {
			b.Profile(func() { ours.Add(perCPUSecond(entries, node.feed(keys.Uniform(round, live, entries)))) })
		},
		func(round int) {
			theirs.Add(perCPUSecond(redisEntries, redis.CPUDuring(func() { redis.Feed(keys.Uniform(round, live, redisEntries), longWindow) })))
		},
		func(round int) {
			ceiling.Add(perCPUSecond(entries, bare.CPUDuring(func() { b.Feed(bareAddress, keys.Uniform(round, live, entries)) })))
		},
	)

	node.requireAllCounted(live)
	require.Equal(b, live+b.rounds*redisEntries, redis.Calls("incr"))
	const unit = "M/CPU-s"
	b.Compare(
		report.Line{
			Work: fmt.Sprintf("Node ingest over gRPC, %s live keys, %s entries a report", report.Count(live), report.Count(rig.BatchSize)),
			Unit: unit, Ours: ours.Median(), Peer: "Redis, pipelined INCR and EXPIRE", Theirs: theirs.Median(), Target: report.AtLeastTimes(15),
		},
		report.Line{Work: "the same", Unit: unit, Ours: ours.Median(), Peer: "ceiling: a bare gRPC stream into a flat table", Theirs: ceiling.Median()},
	)
	b.modelInput("Node CPU for one entry of a large report", 1e3/ours.Median(), "ns")
}

// fedNode is a single node, and an account of what it was sent.
type fedNode struct {
	*rig.Node
	b       *bench
	cluster *rig.Cluster
	entries int
	sample  [100]int // the exact counts of the first keys
}

func startFedNode(b *bench, flags ...string) *fedNode {
	cluster := b.StartCluster(1, longRule, flags...)
	return &fedNode{Node: cluster.Nodes[0], b: b, cluster: cluster}
}

// feed reports keys, and returns the CPU time that the node took.
func (n *fedNode) feed(ids iter.Seq[int]) time.Duration {
	return n.CPUDuring(func() {
		n.b.Feed(n.GRPC, func(yield func(int) bool) {
			for id := range ids {
				if n.entries++; id < len(n.sample) {
					n.sample[id]++
				}
				if !yield(id) {
					return
				}
			}
		})
	})
}

func (n *fedNode) requireAllCounted(live int) {
	require.Equal(n.b, n.entries, n.Metric("hotkey_report_entries_total"), "entries that the node counted")
	require.Equal(n.b, live, n.Metric("hotkey_table_keys"), "keys in the node's table")
	require.Zero(n.b, n.Metric("hotkey_table_evictions_total"), "keys that lost their counts")
	for id, count := range n.sample {
		require.Equal(n.b, count, n.cluster.Count(keys.Name(id)), "the count of %s", keys.Name(id))
	}
}
