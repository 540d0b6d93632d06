package detector

import (
	"math"
	"time"
)

// With ten buckets, the newest of them partly filled, a window's sum covers
// between 90% and all of its length.
const buckets = 10

// widthBits are enough for a bucket of the longest window, in milliseconds.
const widthBits, widthMask = 24, 1<<24 - 1

// window is one key's sliding count. It has no pointers, so the collector never
// scans a table of them. Its owner is kept in the bits that two fields have to
// spare, and so costs no memory.
type window struct {
	fingerprint uint64          // its top shardBits are the owner's low bits
	shape       uint32          // the rest of the owner, and then the width
	tick        uint32          // which bucket counts[0] is; differences survive its wrapping
	counts      [buckets]uint32 // newest first
}

func blankWindow(fingerprint uint64, o owner) window {
	return window{fingerprint: fingerprint, shape: uint32(o>>shardBits) << widthBits}
}

func (w *window) owner() owner {
	return owner(w.shape>>widthBits)<<shardBits | owner(w.fingerprint>>hashBits)
}

// width is that of a bucket, in milliseconds.
func (w *window) width() uint32 { return w.shape & widthMask }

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
	if w.width() != width { // new, or its rule's window was edited
		*w = window{fingerprint: w.fingerprint, shape: w.shape&^widthMask | width, tick: tick}
	}
	w.slide(tick)
	w.counts[0] += min(count, math.MaxUint32-w.counts[0])
}

// sum is spelled out because every count needs it, and the compiler unrolls no loop.
func (w *window) sum() uint64 {
	c := &w.counts
	return uint64(c[0]) + uint64(c[1]) + uint64(c[2]) + uint64(c[3]) + uint64(c[4]) +
		uint64(c[5]) + uint64(c[6]) + uint64(c[7]) + uint64(c[8]) + uint64(c[9])
}

// sumAt returns the sum without sliding the window.
func (w *window) sumAt(now time.Duration) uint64 {
	return w.sum() - total(w.counts[buckets-w.age(tickAt(now, w.width())):])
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
	width := time.Duration(w.width()) * time.Millisecond
	// The window is ahead of now if a later report overtook this one.
	newest := now.Truncate(width) + time.Duration(int32(w.tick-tickAt(now, w.width())))*width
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
	width := time.Duration(w.width()) * time.Millisecond
	return float64(total(w.counts[:3])) / (2*width + now%width).Seconds()
}

// lastSecond estimates the reads of the last second, as if those of each bucket were even.
func (w *window) lastSecond(now time.Duration) (reads float64) {
	width := time.Duration(w.width()) * time.Millisecond
	span, left := max(now%width, 1), time.Second
	for _, count := range w.counts {
		part := min(span, left)
		reads += float64(count) * float64(part) / float64(span)
		span, left = width, left-part
	}
	return reads
}
