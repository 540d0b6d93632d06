package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
)

// fleet is thousands of real clients on three nodes, and the table of what they cost.
type fleet struct {
	*bench
	cluster *rig.Cluster
	clients []*client.Client
	links   float64
	costs   report.Table
	// Microseconds of CPU a second, with nothing but pings.
	idleNodes, idleClients float64
}

// fleetRow gives the unit costs for a model of a large cluster. Its size is what two cores can keep linked.
func fleetRow(b *bench) {
	n, length := size(b, 2500, 10), size(b, 3*time.Second, 300*time.Millisecond)
	f := &fleet{bench: b, cluster: b.StartCluster(clusterSize, longRule), links: float64(n * clusterSize), costs: report.Table{
		Title:  fmt.Sprintf("A fleet of %s clients on %d nodes", report.Count(n), clusterSize),
		Method: "All clients are in one process, on the nodes' cores. The CPU of any work is what it adds to that of the pings.",
		Header: []string{"For each", "On a node", "On a client"},
	}}
	f.link(n, length)
	f.report(length)
	f.broadcast(size(b, 10, 2))

	b.Settle(f.clients...)
	require.Equal(b, n*clusterSize, f.cluster.Sum("hotkey_clients"))
	for _, sdk := range f.clients {
		require.True(b, sdk.Stats().Leased, "a client has lost a lease")
	}
	b.Also(f.costs)
}

// cpu returns the microseconds that the nodes and the clients take during some work, beyond their pings.
func (f *fleet) cpu(work func()) (nodes, clients float64) {
	var onNodes time.Duration
	start := time.Now()
	onClients := f.Self().CPUDuring(func() { onNodes = nodesCPUDuring(f.cluster, func() { f.Profile(work) }) })
	seconds := time.Since(start).Seconds()
	return float64(onNodes.Microseconds()) - f.idleNodes*seconds, float64(onClients.Microseconds()) - f.idleClients*seconds
}

func (f *fleet) cost(what, unit string, units, nodes, clients float64) {
	f.costs.Add(what, report.Figure(nodes/units, unit), report.Figure(clients/units, unit))
}

func (f *fleet) rss() (bytes float64) {
	for _, node := range f.cluster.Nodes {
		bytes += node.RSS()
	}
	return bytes
}

func (f *fleet) link(n int, length time.Duration) {
	rss, memory := f.rss(), rig.LiveMemory()
	f.clients = f.cluster.Clients(n)
	memory = rig.LiveMemory() - memory
	f.Sleep(length)
	nodes, clients := f.cpu(func() { f.Sleep(length) })
	f.idleNodes, f.idleClients = nodes/length.Seconds(), clients/length.Seconds()
	f.cost("Idle link, CPU", "µs/s", f.links, f.idleNodes, f.idleClients)
	f.cost("Idle link: a node's RSS, and a client's live memory", "KiB", f.links*1024, f.rss()-rss, memory)
}

// report has each client read a key of its own once a second, so that every read is a report.
func (f *fleet) report(length time.Duration) {
	n, each := len(f.clients), max(1, int(length.Seconds()))
	counted := func(i int) {
		f.Await("a client's reports", func() bool { return f.cluster.Count(keys.Name(i)) == each })
	}
	nodes, clients := f.cpu(func() {
		rig.Pace(f.Context(), each*n, float64(n), func(i int) { f.clients[i%n].Observe(keys.Name(i % n)) })
		counted(n - 1)
	})
	counted(0) // after a pause, the first client's report may come last
	f.cost("Report of one entry", "µs", float64(each*n), nodes, clients)
}

// broadcast makes keys hot one at a time, and then invalidates a prefix, which every client must acknowledge.
func (f *fleet) broadcast(times int) {
	n := len(f.clients)
	a := newArrivals(n, 1+times, n)
	a.watch(f.bench, f.clients)
	f.cluster.Heat(keys.Name(n)) // untimed: it shows that all clients listen
	a.await(f.bench, n)

	var hot, invalidated report.Series
	nodes, clients := f.cpu(func() {
		for id := range keys.Range(n+1, n+1+times) {
			start := time.Now()
			f.cluster.Heat(keys.Name(id))
			hot.AddTime(a.await(f.bench, id).Sub(start), time.Millisecond)
		}
	})
	f.cost("Client that is told of a lone hot key", "µs", float64(times*n), nodes, clients)
	nodes, clients = f.cpu(func() {
		for range times {
			start := time.Now()
			require.NoError(f, f.clients[0].InvalidatePrefix(f.Context(), "other:"))
			invalidated.AddTime(time.Since(start), time.Millisecond)
		}
	})
	f.cost("Link on which an invalidation is told and acknowledged", "µs", float64(2*times*n), nodes, clients)
	f.Compare(
		report.Line{Work: fmt.Sprintf("One hot key to the last of %s clients, median", report.Count(n)), Unit: "ms", Ours: hot.Median()},
		report.Line{Work: "`InvalidatePrefix`, which two nodes tell them all of, median", Unit: "ms", Ours: invalidated.Median()},
	)
}
