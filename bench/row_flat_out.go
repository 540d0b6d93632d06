package main

import (
	"fmt"
	"time"

	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/client"
)

// compareFlatOut times a workload with no pace. Each side takes long enough to need no rounds.
func compareFlatOut(r replay) {
	r.flatOut = true
	table := report.Table{
		Title: "Flat out on " + r.title,
		Method: fmt.Sprintf("Its %s reads, dealt at random to %d clients as fast as they take them, %d at a time on each. The nodes and Redis share their cores.",
			report.Count(len(r.reads)), fleetSize, requestsAtOnce),
		Header: []string{"Local cache", "Origin reads", "Replayed in"},
	}
	play := func(s side) outcome {
		o := r.play(s, fleetSize, 0)
		table.Add(o.name, o.percent(), report.Figure(o.took.Seconds(), "s"))
		return o
	}
	compare := func(ours, peer outcome, target report.Target) {
		r.Compare(report.Line{
			Work: fmt.Sprintf("The replay of %s, flat out: %s", r.title, ours.name), Unit: "ms", Ours: float64(ours.took) / float64(time.Millisecond),
			Peer: peer.name, Theirs: float64(peer.took) / float64(time.Millisecond), Target: target,
		})
	}
	keepHot := play(r.hotkey(client.KeepHot))
	compare(keepHot, play(r.noCache()), report.AtMostTimes(1.1))
	compare(keepHot, play(r.handedOff()), report.Target{})
	compare(play(r.hotkey(client.KeepAll)), play(r.tracking()), report.AtMostTimes(1))
	r.Also(table)
}
