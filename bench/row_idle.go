package main

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/lease"
)

// footprint is what a server takes: microseconds of CPU a second, KiB of RSS, and goroutines.
type footprint struct{ cpu, rss, goroutines float64 }

// idleServer is one side of the row.
type idleServer struct {
	rig.Process
	goroutines func() int
}

// idleRow measures clients that only keep their links. Both servers run at once, so they see the same machine.
func idleRow(b *bench) {
	n, length := size(b, 1000, 10), size(b, 2*time.Second, 300*time.Millisecond)
	cluster := b.StartCluster(1, longRule)
	node := cluster.Nodes[0]
	bare, address := peer.StartBare(b.Rig, 1)
	servers := []idleServer{
		{node.Process, func() int { return node.Metric("go_goroutines") }},
		{bare, func() int { return peer.Goroutines(b.Rig, address) }},
	}
	alone := footprints(b, servers, length, 1)

	// The two sides' clients come by turns, so that their pings are spread alike.
	var pongs atomic.Int64
	var clients []*client.Client
	for group := min(n, 20); len(clients) < n; {
		clients = append(clients, cluster.Clients(group)...)
		for range group {
			peer.KeepPinging(b.Rig, address, func() { pongs.Add(1) })
		}
	}
	b.Sleep(2 * length)
	pongsBefore := pongs.Load()
	var linked []footprint
	b.Profile(func() { linked = footprints(b, servers, length, b.rounds) })
	intervals := float64(time.Duration(b.rounds) * length / lease.PingInterval)
	require.GreaterOrEqual(b, float64(pongs.Load()-pongsBefore), 0.8*intervals*float64(n), "the bare server's pongs")
	b.Settle(clients...)
	require.Equal(b, n, node.Metric("hotkey_clients"))

	compare := func(what, unit string, of func(footprint) float64) {
		each := func(side int) float64 { return math.Round((of(linked[side])-of(alone[side]))/float64(n)*10) / 10 }
		b.Compare(report.Line{
			Work: fmt.Sprintf("A node's %s for each of %s idle clients", what, report.Count(n)), Unit: unit, Ours: each(0),
			Peer: "a bare gRPC stream with the same pings", Theirs: each(1), Target: report.AtMostTimes(1.25),
		})
	}
	compare("CPU", "µs/s", func(f footprint) float64 { return f.cpu })
	compare("RSS", "KiB", func(f footprint) float64 { return f.rss })
	compare("goroutines", "", func(f footprint) float64 { return f.goroutines })
	b.modelInput("Node CPU with no clients", alone[0].cpu, "µs/s")
}

// footprints returns each server's medians over some rounds.
func footprints(b *bench, servers []idleServer, length time.Duration, rounds int) (medians []footprint) {
	samples := make([]struct{ cpu, rss report.Series }, len(servers))
	for range rounds {
		start, before := time.Now(), make([]time.Duration, len(servers))
		for i, server := range servers {
			before[i] = server.CPU()
		}
		b.Sleep(length)
		for i, server := range servers {
			samples[i].cpu.Add(float64((server.CPU() - before[i]).Microseconds()) / time.Since(start).Seconds())
			samples[i].rss.Add(server.RSS() / 1024)
		}
	}
	for i, server := range servers {
		// A goroutine that serves a ping may be caught at it.
		goroutines := min(server.goroutines(), server.goroutines(), server.goroutines())
		medians = append(medians, footprint{samples[i].cpu.Median(), samples[i].rss.Median(), float64(goroutines)})
	}
	return medians
}
