//go:build linux

package faults

import (
	"slices"
	"time"
)

// Moment is when something happened to a key.
type Moment struct {
	Key string
	At  time.Time
}

// Call is a read or a write, from its start.
type Call struct {
	Moment
	Took   time.Duration
	Failed bool
}

// period is a part of a scenario.
type period struct{ from, until time.Time }

// during returns the period that some steps take.
func during(steps func()) period {
	from := now()
	steps()
	return period{from, now()}
}

func lasting(length time.Duration) period { return during(func() { time.Sleep(length) }) }

func (m Moment) in(p period) bool { return !m.At.Before(p.from) && m.At.Before(p.until) }

func within[T interface{ in(period) bool }](p period, items []T) []T {
	return where(items, func(item T) bool { return item.in(p) })
}

func where[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}

func failed(calls []Call) []Call { return where(calls, func(c Call) bool { return c.Failed }) }

// percentile returns the time within which that share of the calls returned. There must be some.
func percentile(calls []Call, percent int) time.Duration {
	took := each(calls, func(c Call) time.Duration { return c.Took })
	slices.Sort(took)
	return took[(len(took)-1)*percent/100].Round(100 * time.Microsecond)
}

func ratio[N int | uint64](part, whole N) float64 { return float64(part) / float64(whole) }
