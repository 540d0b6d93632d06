package main

import (
	"sync"
	"time"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
)

func getParallelRow(b *bench) {
	sequence, passes := keys.Zipf(1, 1024), size(b, 8192, 4)
	hot := startHotCache(b, sequence.At(0))
	side := func(goroutines int, read func(string) bool, throughput *report.Series) func(int) {
		return func(int) {
			var readers sync.WaitGroup
			start := time.Now()
			for range goroutines {
				readers.Go(func() { play(sequence, passes, read) })
			}
			readers.Wait()
			throughput.Add(float64(goroutines*passes*sequence.Len()) / 1e6 / time.Since(start).Seconds())
		}
	}
	// This shares no memory that is written, so it shows what the second core is worth.
	known, began := map[string]bool{sequence.At(0): true}, time.Now()
	unshared := func(key string) bool { return known[key] && time.Since(began) < longTTL }
	var two, one, unsharedTwo, unsharedOne report.Series
	ourTwo := side(2, hot.read, &two)
	b.interleave(func(round int) { b.Profile(func() { ourTwo(round) }) },
		side(1, hot.read, &one), side(2, unshared, &unsharedTwo), side(1, unshared, &unsharedOne))

	hot.requireAllHit(b, b.rounds*3*passes*sequence.Len())
	b.Compare(report.Line{
		Work: "`Cache.Get` of one single key, 2 goroutines", Unit: "M/s", Ours: two.Median(),
		Peer: "itself on 1 goroutine", Theirs: one.Median(), Target: report.AtLeastTimes(1.6),
	}, report.Line{
		Work: "ceiling: a clock read and a map, 2 goroutines", Unit: "M/s", Ours: unsharedTwo.Median(),
		Peer: "itself on 1 goroutine", Theirs: unsharedOne.Median(),
	})
}
