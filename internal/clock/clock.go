// Package clock gives time in the form that the passive packages take it.
package clock

import (
	"context"
	"math/rand/v2"
	"time"
)

// Clock is a monotonic clock, with the timers and the jitter that go by it.
type Clock struct {
	start  *time.Time // behind a pointer, so that a Clock fits in registers
	source Source     // nil for the machine's own
}

// Source is a simulated clock.
type Source interface {
	Now() time.Duration
	After(d time.Duration, run func())
	Between(low, high time.Duration) time.Duration
}

// New returns a clock that reads zero now.
func New() Clock { return Clock{start: new(time.Now())} }

// From returns a clock that goes by a source.
func From(source Source) Clock { return Clock{source: source} }

// Now returns the time since New.
func (c Clock) Now() time.Duration {
	if c.source != nil {
		return c.source.Now()
	}
	return time.Since(*c.start)
}

// At returns what the clock will read at a time of day.
func (c Clock) At(t time.Time) time.Duration {
	// Sums of times must not overflow.
	return c.Now() + min(max(time.Until(t), -Forever), Forever)
}

// After calls run, from another goroutine, once d has passed.
func (c Clock) After(d time.Duration, run func()) {
	if c.source != nil {
		c.source.After(d, run)
	} else {
		time.AfterFunc(d, run)
	}
}

// Between returns a random duration from low to high.
func (c Clock) Between(low, high time.Duration) time.Duration {
	if c.source != nil {
		return c.source.Between(low, high)
	}
	return Between(low, high)
}

// Forever is longer than anything runs, and short enough to add to.
const Forever = 50 * 365 * 24 * time.Hour

// Between returns a random duration from low to high.
func Between(low, high time.Duration) time.Duration { return low + rand.N(max(high-low, 0)+1) }

// Sleep waits, and reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
