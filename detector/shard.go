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
	// A full shard gives a newcomer the place of the lowest of this many
	// windows, all of apps that hold plenty.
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
	holdings holdings
	hand     int    // where the next search for a place to reuse begins
	evicted  uint64 // windows dropped while they still held counts
	sink     uint64 // keeps the loads of prefetch from being optimised away
	followed followed
}

func (s *shard) at(place int) *window { return &s.chunks[uint(place)/chunkLen][uint(place)%chunkLen] }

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
	index, mask := s.index, uint64(len(s.index)-1)
	var sink uint64
	for i := range group {
		sink += uint64(index[group[i].fingerprint&mask])
	}
	for i := range group {
		at, tag := group[i].fingerprint&mask, tagOf(group[i].fingerprint)
		for index[at]&^placeMask != tag && index[at] != 0 {
			at = (at + 1) & mask
		}
		if index[at] != 0 {
			likely[i] = s.at(placeOf(index[at]))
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
func (s *shard) obtain(now time.Duration, fingerprint uint64, o owner) *window {
	if _, w := s.locate(fingerprint); w != nil {
		return w
	}
	place := s.vacate(now, o)
	w := s.at(place)
	*w = blankWindow(fingerprint, o)
	s.link(place)
	return w
}

// vacate returns a place for a new window: one that has run empty, else a new
// one, else that of a low count.
func (s *shard) vacate(now time.Duration, newcomer owner) int {
	full := s.len == s.capacity
	sample, plenty := 2, int32(0)
	if full {
		sample, plenty = evictionSample, s.holdings.plenty(s.len)
	}
	victim, lowest := s.lowest(now, sample, plenty)
	if lowest > 0 && !full {
		s.holdings.grant(newcomer)
		return s.extend()
	}
	loser := s.at(victim).owner()
	if lowest > 0 {
		s.evicted++
		s.holdings.evicted[loser] = now
		// Equal counts then leave in the order they came. Otherwise the hand could
		// take the same few places on every round, before a newcomer is read again.
		s.hand = victim
	}
	s.holdings.transfer(loser, newcomer)
	s.unlink(victim)
	return victim
}

// lowest moves the hand over a sample of the windows whose apps hold plenty, and
// returns the one with the lowest sum. An empty window of any app ends the search.
func (s *shard) lowest(now time.Duration, sample int, plenty int32) (place int, lowest uint64) {
	lowest = math.MaxUint64
	for range s.len {
		if s.hand++; s.hand >= s.len {
			s.hand = 0
		}
		w := s.at(s.hand)
		sum := w.sumAt(now)
		if sum == 0 {
			return s.hand, 0
		}
		if plenty > 0 && s.holdings.places[w.owner()] < plenty {
			continue
		}
		if sum < lowest {
			place, lowest = s.hand, sum
		}
		if sample--; sample == 0 {
			break
		}
	}
	return place, lowest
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
