package directory

import (
	"math/bits"
	"math/rand/v2"
)

const (
	minCells      = 16
	prefetchGroup = 256
)

// slot stands for a key. Keys that share one are told of each other's invalidations.
type slot uint32

func slotOf(hash uint64) slot { return slot(hash >> 32) }

// slots counts one link's holds in each slot. It is open-addressed and at most half
// full. With a Go map, a hold and its release took twice as long as counting the read.
type slots struct {
	cells    []cell // their number is a power of two
	len      int
	scramble uint64 // a client chooses its hashes, so this decides which probe past each other
	sink     uint32 // keeps the loads of prefetch from being optimised away
}

type cell struct {
	slot  slot
	holds uint32 // 0 in an empty cell
}

func newSlots() slots { return slots{cells: make([]cell, minCells), scramble: rand.Uint64() | 1} }

func (t *slots) home(s slot) int {
	return int(uint64(s) * t.scramble >> 32 * uint64(len(t.cells)) >> 32)
}

func (t *slots) next(i int) int { return (i + 1) & (len(t.cells) - 1) }

// locate returns the cell of a slot, or else the empty cell where it belongs.
func (t *slots) locate(s slot) int {
	i := t.home(s)
	for t.cells[i].holds > 0 && t.cells[i].slot != s {
		i = t.next(i)
	}
	return i
}

// prefetch reads the cells of a group of hashes as a loop comes to its first, so that their
// cache misses overlap. The fewer instructions lie between two reads, the more of them do.
func (t *slots) prefetch(hashes []uint64, i int) {
	if i%prefetchGroup == 0 {
		t.touch(hashes[i:min(i+prefetchGroup, len(hashes))])
	}
}

func (t *slots) touch(group []uint64) {
	var homes [prefetchGroup]uint32
	for i, hash := range group {
		homes[i] = uint32(t.home(slotOf(hash)))
	}
	var sink uint32
	cells := t.cells
	for _, home := range homes[:len(group)] {
		sink += cells[home].holds
	}
	t.sink = sink
}

func (t *slots) has(s slot) bool { return t.cells[t.locate(s)].holds > 0 }

// add counts a hold, and reports whether it is the slot's first.
func (t *slots) add(s slot) bool {
	c := &t.cells[t.locate(s)]
	if c.holds > 0 {
		c.holds = max(c.holds, c.holds+1) // wrapping would empty the cell
		return false
	}
	*c = cell{s, 1}
	if t.len++; 2*t.len > len(t.cells) {
		t.resize()
	}
	return true
}

// remove undoes an add, and reports whether that was the slot's last.
func (t *slots) remove(s slot) bool {
	hole := t.locate(s)
	c := &t.cells[hole]
	if c.holds == 0 {
		return false
	}
	if c.holds--; c.holds > 0 {
		return false
	}
	// The cells that had to probe past the hole move back. As unsigned numbers,
	// the distances keep their order across the table's end. To copy a cell that
	// turns out to stay is cheaper than a branch.
	for i := t.next(hole); t.cells[i].holds > 0; i = t.next(i) {
		later := t.cells[i]
		if t.cells[hole] = later; uint(i-t.home(later.slot)) >= uint(i-hole) {
			hole = i
		}
	}
	t.cells[hole] = cell{}
	t.len--
	return true
}

// resize leaves the table at least a quarter full, which is 32 bytes for a slot.
func (t *slots) resize() {
	old := t.cells
	t.cells = make([]cell, max(minCells, 1<<bits.Len(uint(2*t.len))))
	clear(t.cells) // a new page that is read before it is written faults twice
	used := 0
	for _, c := range old { // with no branch, which would be mispredicted at every other cell
		old[used], used = c, used+int(min(c.holds, 1))
	}
	for _, c := range old[:used] {
		t.cells[t.locate(c.slot)] = c
	}
}

func (t *slots) all(yield func(slot) bool) {
	for _, c := range t.cells {
		if c.holds > 0 && !yield(c.slot) {
			return
		}
	}
}
