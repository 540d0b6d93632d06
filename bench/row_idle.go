package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
)

// idleRow measures clients that only keep their links, and then the same clients
// sending the smallest reports. The difference is the fixed cost of a report.
func idleRow(b *bench) {
	n, length := size(b, 1000, 10), size(b, 2*time.Second, 300*time.Millisecond)
	const reportsPerSecond = 3 // of each client: slower than its pace, so every read is a report
	cluster := b.StartCluster(1, longRule)
	node, perClient := cluster.Nodes[0], 1/float64(n)

	var alone report.Series // like the others, in microseconds of CPU a second
	cpuRate := func(into *report.Series, process rig.Process, work func()) {
		start := time.Now()
		cpu := process.CPUDuring(work)
		into.Add(float64(cpu.Microseconds()) / time.Since(start).Seconds())
	}
	wait := func() { b.Sleep(length) }
	cpuRate(&alone, node.Process, wait)
	goroutinesBefore := node.Metric("go_goroutines")
	rssBefore, memoryBefore := node.RSS(), rig.LiveMemory()
	clients := cluster.Clients(n)
	b.Sleep(2 * length)
	rss, goroutines, memory := node.RSS()-rssBefore, node.Metric("go_goroutines")-goroutinesBefore, rig.LiveMemory()-memoryBefore

	var idle, idleClients, reporting report.Series
	rate := float64(reportsPerSecond * n)
	reads := int(rate * length.Seconds())
	b.interleave(
		func(int) {
			b.Profile(func() { cpuRate(&idleClients, b.Self(), func() { cpuRate(&idle, node.Process, wait) }) })
		},
		func(int) {
			b.Profile(func() {
				cpuRate(&reporting, node.Process, func() {
					rig.Pace(b.Context(), reads, rate, func(i int) { clients[i%n].Observe(keys.Name(i)) })
				})
			})
		},
	)
	b.Settle(clients...)
	require.Equal(b, n, node.Metric("hotkey_clients"))
	require.Equal(b, b.rounds, cluster.Count(keys.Name(0)), "the count of the first key")
	require.Equal(b, b.rounds, cluster.Count(keys.Name(reads-1)), "the count of the last key")

	cpu := idle.Median() - alone.Median()
	b.Also(report.Table{
		Title:  fmt.Sprintf("What %s idle clients cost a node", report.Count(n)),
		Method: "The growth over the same node with no clients.",
		Header: []string{"RSS", "CPU", "Goroutines"},
		Rows:   [][]string{{report.Figure(rss/(1<<20), "MiB"), report.Figure(cpu/1e4, "% of a core"), report.Count(goroutines)}},
	})
	b.modelInput("Node CPU with no clients", alone.Median(), "µs/s")
	b.modelInput("Node CPU for an idle client", cpu*perClient, "µs/s")
	b.modelInput("Node RSS for an idle client", rss*perClient/1024, "KiB")
	b.modelInput("Node CPU for a report of one entry", (reporting.Median()-idle.Median())/rate, "µs")
	b.modelInput("CPU of an idle client with one link", idleClients.Median()*perClient, "µs/s")
	b.modelInput("Live memory of an idle client with one link", memory*perClient/1024, "KiB")
}
