// Package tally sums a client's reads by key between two reports, without
// allocating and within fixed bounds.
package tally

import (
	"math"
	"math/rand/v2"
	"sync"
	"unsafe"
)

const (
	shardBits = 5
	// A shard's bounds: half a million keys and 16 MiB in all.
	maxKeys, maxBytes = 1 << 14, 1 << 19
	minIndex          = 16
)

// Load says how full the part of a Tally is that a new key went to.
type Load uint8

// The loads that a caller must act on.
const (
	Unchanged Load = iota
	First          // it was empty
	Crowded        // it should be drained now
	Full           // the reads were not counted
)

// Tally is safe for concurrent use, except that only one Drain may run at a time.
type Tally struct {
	scramble uint64 // ring.Hash has no seed, so this decides which keys probe past each other
	shards   [1 << shardBits]shard
}

type shard struct {
	mu sync.Mutex
	buffer
	spare buffer // Drain's alone
	_     [40]byte
}

type buffer struct {
	index   []uint16 // open-addressed; an entry's place plus one
	entries []entry
	keys    []byte
}

type entry struct {
	hash   uint64
	count  uint32
	offset uint32 // where its key begins; it ends where the next begins
}

// New returns an empty tally.
func New() *Tally { return &Tally{scramble: rand.Uint64() | 1} }

// Add counts reads of a key with that ring.Hash, and returns its count since the last Drain.
func (t *Tally) Add(hash uint64, key string, reads uint32) (uint32, Load) {
	s := &t.shards[hash>>(64-shardBits)]
	s.mu.Lock()
	count, load := s.add(t, hash, key, reads)
	s.mu.Unlock()
	return count, load
}

func (t *Tally) home(hash uint64) int { return int(hash * t.scramble >> 48) }

func (b *buffer) add(t *Tally, hash uint64, key string, reads uint32) (uint32, Load) {
	if len(b.entries) == 0 {
		clear(b.index) // here and not in Drain, which would pull it into another core's cache
	}
	if 4*len(b.entries) >= len(b.index) && len(b.entries) < maxKeys {
		b.reindex(t, max(minIndex, 4*len(b.index)))
	}
	mask := len(b.index) - 1
	cell := t.home(hash) & mask
	for ; b.index[cell] != 0; cell = (cell + 1) & mask {
		place := int(b.index[cell]) - 1
		if e := &b.entries[place]; e.hash == hash && b.key(place) == key {
			e.count += min(reads, math.MaxUint32-e.count)
			return e.count, Unchanged
		}
	}
	if len(b.entries) == maxKeys || len(b.keys)+len(key) > maxBytes {
		return 0, Full
	}
	b.entries = append(b.entries, entry{hash, reads, uint32(len(b.keys))})
	b.keys = append(b.keys, key...)
	b.index[cell] = uint16(len(b.entries))
	switch {
	case len(b.entries) == 1:
		return reads, First
	case len(b.entries) > maxKeys/4 || len(b.keys) > maxBytes/4:
		return reads, Crowded
	}
	return reads, Unchanged
}

func (b *buffer) key(place int) string {
	end := len(b.keys)
	if place+1 < len(b.entries) {
		end = int(b.entries[place+1].offset)
	}
	key := b.keys[b.entries[place].offset:end]
	return unsafe.String(unsafe.SliceData(key), len(key))
}

func (b *buffer) reindex(t *Tally, size int) {
	b.index = make([]uint16, size)
	for place, e := range b.entries {
		cell := t.home(e.hash) & (size - 1)
		for b.index[cell] != 0 {
			cell = (cell + 1) & (size - 1)
		}
		b.index[cell] = uint16(place + 1)
	}
}

// Drain empties the tally into visit, with each key's ring.Hash.
// A key's memory is reused once visit returns.
func (t *Tally) Drain(visit func(hash uint64, key string, count uint32)) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		if len(s.entries) > 0 {
			s.buffer, s.spare = s.spare, s.buffer
		}
		s.mu.Unlock()
		for place, e := range s.spare.entries {
			visit(e.hash, s.spare.key(place), e.count)
		}
		s.spare.reset()
	}
}

// reset keeps the memory, unless a burst has left far more than is in use.
func (b *buffer) reset() {
	switch {
	case len(b.entries) == 0:
	case len(b.index) > 64*(len(b.entries)+minIndex):
		*b = buffer{}
	default:
		b.entries, b.keys = b.entries[:0], b.keys[:0]
	}
}
