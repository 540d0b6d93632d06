package main

import (
	"fmt"
	"time"

	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

// flatOutReads take each side some seconds, which is long enough to need no rounds.
const flatOutReads = 500_000

// compareFlatOut times the start of a workload, with no pace.
func compareFlatOut(r replay) {
	r.flatOut, r.reads = true, r.reads[:min(len(r.reads), flatOutReads)]
	table := report.Table{
		Title: "Flat out on " + r.title,
		Method: fmt.Sprintf("Its first %s reads, dealt at random to %d clients as fast as they take them, %d at a time on each. The nodes and Redis share their cores.",
			report.Count(len(r.reads)), fleetSize, requestsAtOnce),
		Header: []string{"Local cache", "Origin reads", "Replayed in"},
	}
	play := func(s side) outcome {
		o := r.play(s, fleetSize, 0)
		table.Add(o.name, o.percent(), report.Figure(o.took.Seconds(), "s"))
		return o
	}
	compare := func(ours, peer outcome, atMost float64) {
		r.Compare(report.Line{
			Work: fmt.Sprintf("The replay of %s, flat out: %s", r.title, ours.name), Unit: "ms", Ours: float64(ours.took) / float64(time.Millisecond),
			Peer: peer.name, Theirs: float64(peer.took) / float64(time.Millisecond), Target: report.AtMostTimes(atMost),
		})
	}
	compare(play(r.hotkey(client.KeepHot)), play(r.noCache()), 1.1)
	compare(play(r.hotkey(client.KeepAll)), play(r.tracking()), 1)
	r.Also(table)
}
