package detector

import (
	"math"
	"time"
)

// With ten buckets, the newest of them partly filled, a window's sum covers
// between 90% and all of its length.
const buckets = 10

// window is one key's sliding count. It has no pointers, so the collector never
// scans a table of them.
type window struct {
	fingerprint uint64
	width       uint32          // of a bucket, in milliseconds
	tick        uint32          // which bucket counts[0] is; differences survive its wrapping
	counts      [buckets]uint32 // newest first
}

func bucketWidth(rule *Rule) uint32 { return uint32(rule.Window / (buckets * time.Millisecond)) }

func tickAt(now time.Duration, width uint32) uint32 {
	return uint32(now.Milliseconds() / int64(width))
}

// age returns how many buckets have begun since the newest. Two reports can
// read the clock in one order and arrive in the other, so it is never negative.
func (w *window) age(tick uint32) int {
	if behind := w.tick - tick; behind < 1<<20 {
		return 0
	}
	return int(min(tick-w.tick, buckets))
}

// slide moves the window up to tick.
func (w *window) slide(tick uint32) {
	if age := w.age(tick); age > 0 {
		copy(w.counts[age:], w.counts[:])
		clear(w.counts[:age])
		w.tick = tick
	}
}

// add counts accesses at tick. A bucket stops at its maximum instead of wrapping.
func (w *window) add(tick, width, count uint32) {
	if w.width != width { // new, or its rule's window was edited
		*w = window{fingerprint: w.fingerprint, width: width, tick: tick}
	}
	w.slide(tick)
	w.counts[0] += min(count, math.MaxUint32-w.counts[0])
}

func (w *window) sum() uint64 { return total(w.counts[:]) }

// sumAt returns the sum without sliding the window.
func (w *window) sumAt(now time.Duration) uint64 {
	return total(w.counts[:buckets-w.age(tickAt(now, w.width))])
}

func total(counts []uint32) (sum uint64) {
	for _, count := range counts {
		sum += uint64(count)
	}
	return sum
}

// fallsBelow returns when the sum will be under threshold if no more reads
// come. It is false if the sum is under it already.
func (w *window) fallsBelow(now time.Duration, threshold uint32) (time.Duration, bool) {
	width := time.Duration(w.width) * time.Millisecond
	// The window is ahead of now if a later report overtook this one.
	newest := now.Truncate(width) + time.Duration(int32(w.tick-tickAt(now, w.width)))*width
	var sum uint64
	for age, count := range w.counts {
		if sum += uint64(count); sum >= uint64(threshold) {
			return newest + time.Duration(buckets-age)*width, true
		}
	}
	return 0, false
}

// rate returns reads a second over the newest bucket and the two before it.
func (w *window) rate(now time.Duration) float64 {
	width := time.Duration(w.width) * time.Millisecond
	return float64(total(w.counts[:3])) / (2*width + now%width).Seconds()
}
