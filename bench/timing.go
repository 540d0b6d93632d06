package main

import (
	"time"

	"github.com/hotkey/hotkey/bench/internal/report"
)

// task is some work that checks its own outcome.
type task struct {
	name string
	do   func()
}

// timeBeside reports how long each of our tasks takes, beside a peer's.
func (b *bench) timeBeside(peer task, ours ...task) {
	times := make([]report.Series, 1+len(ours))
	var sides []func(int)
	for i, t := range append([]task{peer}, ours...) {
		sides = append(sides, func(int) {
			start, calls := time.Now(), 0
			for ; calls == 0 || time.Since(start) < size(b, 100*time.Millisecond, 0); calls++ {
				t.do()
			}
			times[i].AddTime(time.Since(start)/time.Duration(calls), time.Millisecond)
		})
	}
	b.Profile(func() { b.interleave(sides...) })
	for i, t := range ours {
		b.Compare(report.Line{Work: t.name, Unit: "ms", Ours: times[1+i].Median(), Peer: peer.name, Theirs: times[0].Median()})
	}
}
