package detector

import (
	"math"
	"sync"
	"time"
)

const (
	chunkLen = 1024 // windows are allocated this many at a time, and never copied
	// An index cell is 8 bits of the fingerprint and a window's place plus one.
	placeBits   = 24
	placeMask   = 1<<placeBits - 1
	maxShardLen = placeMask - 1
	// A full shard gives a newcomer the place of the lowest of this many windows.
	evictionSample = 8
)

// shard is a dense array of windows, and an open-addressed index that finds
// them by fingerprint. Each window has exactly one cell, and the index is at
// most two thirds full.
type shard struct {
	mu       sync.Mutex
	index    []uint32 // its length is a power of two; 0 is an empty cell
	chunks   [][]window
	len      int
	capacity int
	hand     int    // where the next search for a place to reuse begins
	evicted  uint64 // windows dropped while they still held counts
	sink     uint64 // keeps the loads of prefetch from being optimised away
}

func (s *shard) at(place int) *window { return &s.chunks[place/chunkLen][place%chunkLen] }

func tagOf(fingerprint uint64) uint32 { return uint32(fingerprint>>32) << placeBits }

func placeOf(cell uint32) int { return int(cell&placeMask) - 1 }

// locate returns the cell that holds the fingerprint and its window, or else
// the empty cell where it belongs and nil.
func (s *shard) locate(fingerprint uint64) (int, *window) {
	mask, tag := len(s.index)-1, tagOf(fingerprint)
	for i := int(fingerprint) & mask; ; i = (i + 1) & mask {
		cell := s.index[i]
		if cell == 0 {
			return i, nil
		}
		if cell&^placeMask == tag {
			if w := s.at(placeOf(cell)); w.fingerprint == fingerprint {
				return i, w
			}
		}
	}
}

// prefetch reads the memory that a group of lookups will need, and notes the
// window that each is likely to find. These loads do not wait for each other,
// so their cache misses overlap.
func (s *shard) prefetch(group []pending, likely *[prefetchGroup]*window) {
	mask := len(s.index) - 1
	var sink uint64
	for i := range group {
		sink += uint64(s.index[int(group[i].fingerprint)&mask])
	}
	for i := range group {
		tag := tagOf(group[i].fingerprint)
		for at := int(group[i].fingerprint) & mask; s.index[at] != 0; at = (at + 1) & mask {
			if s.index[at]&^placeMask == tag {
				likely[i] = s.at(placeOf(s.index[at]))
				break
			}
		}
	}
	for _, w := range likely[:len(group)] {
		if w != nil {
			sink += w.fingerprint + uint64(w.counts[buckets-1])
		}
	}
	s.sink = sink
}

// obtain returns the fingerprint's window, which is blank if it is new.
func (s *shard) obtain(now time.Duration, fingerprint uint64) *window {
	if _, w := s.locate(fingerprint); w != nil {
		return w
	}
	place := s.vacate(now)
	w := s.at(place)
	*w = window{fingerprint: fingerprint}
	s.link(place)
	return w
}

// vacate returns a place for a new window: one that has run empty, else a new
// one, else that of a low count.
func (s *shard) vacate(now time.Duration) int {
	full := s.len == s.capacity
	sample := 2
	if full {
		sample = evictionSample
	}
	victim, lowest := 0, uint64(math.MaxUint64)
	for i := 0; i < min(sample, s.len) && lowest > 0; i++ {
		if s.hand++; s.hand >= s.len {
			s.hand = 0
		}
		if sum := s.at(s.hand).sumAt(now); sum < lowest {
			victim, lowest = s.hand, sum
		}
	}
	if lowest > 0 {
		if !full {
			return s.extend()
		}
		s.evicted++
		// Equal counts then leave in the order they came. Otherwise the hand could
		// take the same few places on every round, before a newcomer is read again.
		s.hand = victim
	}
	s.unlink(victim)
	return victim
}

func (s *shard) extend() int {
	if s.len == len(s.chunks)*chunkLen {
		s.chunks = append(s.chunks, make([]window, min(chunkLen, s.capacity-s.len)))
	}
	if (s.len+1)*3 > len(s.index)*2 {
		s.index = make([]uint32, 2*len(s.index))
		for place := range s.len {
			s.link(place)
		}
	}
	s.len++
	return s.len - 1
}

func (s *shard) link(place int) {
	fingerprint := s.at(place).fingerprint
	cell, _ := s.locate(fingerprint)
	s.index[cell] = tagOf(fingerprint) | uint32(place+1)
}

// unlink empties a window's cell, and moves back the cells that had to probe past it.
func (s *shard) unlink(place int) {
	mask := len(s.index) - 1
	hole, _ := s.locate(s.at(place).fingerprint)
	for i := (hole + 1) & mask; s.index[i] != 0; i = (i + 1) & mask {
		home := int(s.at(placeOf(s.index[i])).fingerprint) & mask
		if (i-home)&mask >= (i-hole)&mask {
			s.index[hole], hole = s.index[i], i
		}
	}
	s.index[hole] = 0
}
