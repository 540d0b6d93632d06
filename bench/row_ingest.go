package main

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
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

	hotKeys, hot := size(b, 3000, 30), startFedNode(b)
	hot.cluster.Heat(keyNames(hotKeys)...)

	var ours, theirs, ceiling, holding, holdingAll, ofHotKeys report.Series
	perCPUSecond := func(entries int, cpu time.Duration) float64 { return float64(entries) / 1e6 / cpu.Seconds() }
	holdingSide := func(room int, into *report.Series) func(int) {
		return func(round int) {
			b.Profile(func() {
				into.Add(perCPUSecond(entries/4, node.feedHolding(keys.Uniform(round, live, entries/4), room)))
			})
		}
	}
	b.interleave(
		holdingSide(size(b, cacheEntries, 2000), &holding),
		holdingSide(entries/4, &holdingAll),
		func(round int) {
			b.Profile(func() { ofHotKeys.Add(perCPUSecond(entries/4, hot.feed(keys.Uniform(round, hotKeys, entries/4)))) })
		},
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
	require.Equal(b, hotKeys+hot.entries, hot.Metric("hotkey_report_entries_total"), "entries of hot keys that the node counted")
	require.Len(b, hot.cluster.HotKeys(), hotKeys)
	const unit, redisName = "M/CPU-s", "Redis, pipelined INCR and EXPIRE"
	beside := func(work string, ours report.Series, target report.Target) report.Line {
		return report.Line{Work: work, Unit: unit, Ours: ours.Median(), Peer: redisName, Theirs: theirs.Median(), Target: target}
	}
	b.Compare(
		beside(fmt.Sprintf("Node ingest over gRPC, %s live keys, %s entries a report", report.Count(live), report.Count(rig.BatchSize)), ours, report.AtLeastTimes(15)),
		report.Line{Work: "the same", Unit: unit, Ours: ours.Median(), Peer: "ceiling: a bare gRPC stream into a flat table", Theirs: ceiling.Median()},
		beside("the same, when each entry also asks for a hold", holdingAll, report.AtLeastTimes(10)),
		beside("the same, when each also releases one, as from a full cache of the default size", holding, report.AtLeastTimes(10)),
		beside(fmt.Sprintf("Node ingest of %s hot keys, which their episodes follow", report.Count(hotKeys)), ofHotKeys, report.Target{}),
	)
	b.modelInput("Node CPU for one entry of a large report", 1e3/ours.Median(), "ns")
	b.modelInput("The same, with a hold and a release", 1e3/holding.Median(), "ns")
	b.modelInput("The same, of a hot key", 1e3/ofHotKeys.Median(), "ns")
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
	return n.CPUDuring(func() { n.b.Feed(n.GRPC, n.noting(ids)) })
}

// feedHolding is feed by a client that holds the latest keys, as many as it has room for.
func (n *fedNode) feedHolding(ids iter.Seq[int], room int) time.Duration {
	cpu := n.CPUDuring(func() { n.b.FeedHolding(n.GRPC, n.noting(ids), room) })
	all, distinct := slices.Collect(ids), map[int]bool{}
	for _, id := range all[len(all)-room:] {
		distinct[id] = true
	}
	answer, err := n.API.ListClients(n.b.Context(), &pb.ListClientsRequest{App: rig.App})
	require.NoError(n.b, err)
	newest := slices.MinFunc(answer.GetClients(), func(a, b *pb.ClientInfo) int {
		return cmp.Compare(a.GetLinkedFor().AsDuration(), b.GetLinkedFor().AsDuration())
	})
	require.InEpsilon(n.b, len(distinct), newest.GetHolds(), 0.001, "holds in the directory, where a few keys share a slot")
	return cpu
}

func (n *fedNode) noting(ids iter.Seq[int]) iter.Seq[int] {
	return func(yield func(int) bool) {
		for id := range ids {
			if n.entries++; id < len(n.sample) {
				n.sample[id]++
			}
			if !yield(id) {
				return
			}
		}
	}
}

func (n *fedNode) requireAllCounted(live int) {
	require.Equal(n.b, n.entries, n.Metric("hotkey_report_entries_total"), "entries that the node counted")
	require.Equal(n.b, live, n.Metric("hotkey_table_keys"), "keys in the node's table")
	require.Zero(n.b, n.Metric("hotkey_table_evictions_total"), "keys that lost their counts")
	for id, count := range n.sample {
		require.Equal(n.b, count, n.cluster.Count(keys.Name(id)), "the count of %s", keys.Name(id))
	}
}
