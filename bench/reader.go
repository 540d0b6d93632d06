package main

import (
	"runtime"
	"time"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
)

// reader is one side of a row that times calls in this process.
type reader struct {
	name   string
	read   func(key string) (ok bool)
	finish func() // timed with the reads, if set
	// For each read: nanoseconds on the clock and of the whole process's CPU, and allocations.
	wall, cpu, allocations report.Series
	failures               int
}

// play reads a sequence some times over, and returns how many reads failed.
func play(sequence keys.Sequence, passes int, read func(key string) bool) (failures int) {
	for range passes {
		for i := range sequence.Len() {
			if !read(sequence.At(i)) {
				failures++
			}
		}
	}
	return failures
}

// turn plays a sequence, and records what that cost.
func (r *reader) turn(b *bench, sequence keys.Sequence, passes int) {
	var wall time.Duration
	var allocations uint64
	cpu := b.Self().CPUDuring(func() {
		allocations = countAllocations(func() {
			start := time.Now()
			r.failures += play(sequence, passes, r.read)
			if r.finish != nil {
				r.finish()
			}
			wall = time.Since(start)
		})
	})
	reads := float64(passes * sequence.Len())
	r.wall.Add(float64(wall) / reads)
	r.cpu.Add(float64(cpu) / reads)
	r.allocations.Add(float64(allocations) / reads)
}

func (r *reader) against(peer *reader, work string, target report.Target) report.Line {
	return report.Line{Work: work, Unit: "ns", Ours: r.wall.Median(), Peer: peer.name, Theirs: peer.wall.Median(), Target: target}
}

// countAllocations counts those of the whole process while work runs.
func countAllocations(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}
