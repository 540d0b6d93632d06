// Package clock gives time in the form that the passive packages take it.
package clock

import (
	"context"
	"math/rand/v2"
	"time"
)

// Clock is a monotonic clock.
type Clock struct{ start time.Time }

// New returns a clock that reads zero now.
func New() Clock { return Clock{time.Now()} }

// Now returns the time since New.
func (c Clock) Now() time.Duration { return time.Since(c.start) }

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
