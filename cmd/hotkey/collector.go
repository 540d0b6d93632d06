package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// leastPercent keeps the process near --memory. The window table is most of a
	// large heap and has no pointers, so collecting often costs little.
	leastPercent = 25
	// A small heap may grow by up to this much, or it would be collected after every few reports.
	smallGrowth, mostPercent = 16 << 20, 200
)

// gcPercent returns the GOGC for a node with so many live bytes. It goes in
// steps, since each change stops the world.
func gcPercent(live uint64) int {
	percent := min(100*smallGrowth/max(live, 1), mostPercent)
	return int(max(percent/leastPercent, 1) * leastPercent)
}

// paceCollector fits GOGC to the heap until ctx ends.
func paceCollector(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current, running := 0, true; running; running = clock.Sleep(ctx, time.Second/4) {
		metrics.Read(live)
		if percent := gcPercent(live[0].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}
