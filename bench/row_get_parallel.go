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
	total := 0
	side := func(goroutines int, throughput *report.Series) func(int) {
		return func(int) {
			b.Profile(func() {
				var readers sync.WaitGroup
				start := time.Now()
				for range goroutines {
					readers.Go(func() { play(sequence, passes, hot.read) })
				}
				readers.Wait()
				reads := goroutines * passes * sequence.Len()
				throughput.Add(float64(reads) / 1e6 / time.Since(start).Seconds())
				total += reads
			})
		}
	}
	var two, one report.Series
	b.interleave(side(2, &two), side(1, &one))

	hot.requireAllHit(b, total)
	b.Compare(report.Line{
		Work: "`Cache.Get` of one single key, 2 goroutines", Unit: "M/s", Ours: two.Median(),
		Peer: "itself on 1 goroutine", Theirs: one.Median(), Target: report.AtLeastTimes(1.6),
	})
}
