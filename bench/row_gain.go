package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

const (
	// gainTTL is the default of a client.Cache.
	gainTTL = 30 * time.Second
	// shortTTL is what a cache without invalidation needs, to be as fresh as hotkey is in a fault.
	shortTTL = 5 * time.Second
)

// compareGains counts the reads that reach the origin, with no writes. Counts need no rounds.
func compareGains(r replay) {
	table := report.Table{
		Title:  "What a user gains on " + r.title,
		Method: r.method() + " There are no writes. Memory is a client's live heap and stacks at the end, connections included.",
		Header: []string{"Local cache", "Clients", "Origin reads", "Of all reads", "Busiest shard's reads", "Client memory", "Replayed in"},
	}
	for _, clients := range []int{fleetSize, size(r.bench, 64, 16)} {
		ours, otter := r.play(r.hotkey(client.KeepAll), clients, 0), r.play(r.otter(gainTTL), clients, 0)
		outcomes := []outcome{ours, otter}
		if clients == fleetSize {
			outcomes = append(outcomes, r.play(r.hotkey(client.KeepHot), clients, 0))
		}
		for _, o := range outcomes {
			table.Add(o.name, report.Count(clients), report.Count(o.originReads), o.percent(), report.Count(o.busiest),
				report.Figure(o.bytesPerClient/(1<<20), "MiB"), report.Figure(o.took.Seconds(), "s"))
		}
		r.Compare(ours.against(otter, fmt.Sprintf("Origin reads on %s with KeepAll, %d clients", r.title, clients), 1.05))
	}
	r.Also(table)
}

// compareUnderWrites turns some of the reads into writes, and also counts the stale reads.
func compareUnderWrites(r replay) {
	table := report.Table{
		Title: "Freshness on " + r.title,
		Method: r.method() + fmt.Sprintf(" There are %d clients. The writes are synthetic: a seeded part of the reads become writes of their keys. ", fleetSize) +
			"A read is stale if it began after a newer write had returned, its invalidation included. An otter writer can invalidate only its own cache.",
		Header: []string{"Local cache", "Writes", "Origin reads", "Of all reads", "Stale reads", "Worst staleness", "Replayed in"},
	}
	for _, writes := range []float64{0.01, 0.1} {
		ours, tracking := r.play(r.hotkey(client.KeepAll), fleetSize, writes), r.play(r.tracking(), fleetSize, writes)
		require.Zero(r, ours.stale, "stale reads")
		for _, o := range []outcome{ours, r.play(r.otter(shortTTL), fleetSize, writes), tracking} {
			table.Add(o.name, report.Figure(100*writes, "%"), report.Count(o.originReads), o.percent(), report.Count(o.stale),
				report.Figure(float64(o.worstStaleness)/float64(time.Millisecond), "ms"), report.Figure(o.took.Seconds(), "s"))
		}
		r.Compare(ours.against(tracking, fmt.Sprintf("Origin reads on %s with KeepAll, %v%% writes", r.title, 100*writes), 1.1))
	}
	r.Also(table)
}

func (r replay) method() string {
	return fmt.Sprintf("%s reads, dealt at random to the clients at %s a second, of %d-byte values in a Redis Cluster of three masters. "+
		"Each cache has room for %s values, and a TTL of %v unless it says otherwise.",
		report.Count(len(r.reads)), report.Count(int(r.rate())), valueBytes, report.Count(cacheEntries), gainTTL)
}

func (o outcome) percent() string {
	return report.Figure(100*float64(o.originReads)/float64(o.reads), "%")
}

func (o outcome) against(peer outcome, work string, atMost float64) report.Line {
	return report.Line{Work: work, Ours: float64(o.originReads), Peer: peer.name, Theirs: float64(peer.originReads), Target: report.AtMostTimes(atMost)}
}
