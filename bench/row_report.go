package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// reportRow times the Report RPC, whose node passes most accesses on to their owners.
func reportRow(b *bench) {
	live, entries := size(b, 100_000, 1000), size(b, 500_000, 2000)
	cluster, redis := b.StartCluster(clusterSize, longRule), b.StartRedis()
	sent := 0
	send := func(ids []int, perCall int) {
		for part := range slices.Chunk(ids, perCall) {
			request := &pb.ReportRequest{App: rig.App}
			for _, id := range part {
				request.Accesses = append(request.Accesses, &pb.Access{Key: keys.Name(id)})
			}
			answer, err := cluster.Nodes[0].API.Report(b.Context(), request)
			require.NoError(b, err)
			require.Zero(b, answer.GetDropped())
		}
		sent += len(ids)
	}
	send(slices.Collect(keys.Range(0, live)), rig.BatchSize)
	redis.Feed(keys.Range(0, live), longWindow)

	sizes := size(b, []int{1, 100, 1000, 10_000, 100_000}, []int{100})
	ours, theirs := make([]report.Series, len(sizes)), report.Series{}
	sides := []func(int){func(round int) {
		theirs.Add(float64(redis.CPUDuring(func() { redis.Feed(keys.Uniform(round, live, entries), longWindow) })) / float64(entries))
	}}
	for i, perCall := range sizes {
		sides = append(sides, func(round int) {
			ids := slices.Collect(keys.Uniform(round, live, min(entries, 1000*perCall)))
			b.Profile(func() {
				ours[i].Add(float64(nodesCPUDuring(cluster, func() { send(ids, perCall) })) / float64(len(ids)))
			})
		})
	}
	b.interleave(sides...)

	require.Equal(b, sent, cluster.Sum("hotkey_report_entries_total"), "accesses that the nodes counted")
	for i, perCall := range sizes {
		b.Compare(report.Line{
			Work: fmt.Sprintf("`Report` with %s in a call, CPU of all %d nodes for each access", report.Count(perCall), clusterSize), Unit: "ns", Ours: ours[i].Median(),
			Peer: fmt.Sprintf("Redis, INCR and EXPIRE in pipelines of %s", report.Count(rig.BatchSize)), Theirs: theirs.Median(),
		})
	}
}

// nodesCPUDuring returns the CPU time that all nodes take while work runs.
func nodesCPUDuring(cluster *rig.Cluster, work func()) (cpu time.Duration) {
	for _, n := range cluster.Nodes {
		cpu -= n.CPU()
	}
	work()
	for _, n := range cluster.Nodes {
		cpu += n.CPU()
	}
	return cpu
}
