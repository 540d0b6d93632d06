package tally

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"unsafe"
)

const (
	shardBits = 5
	// A shard's bounds: half a million keys and 16 MiB in all.
	maxKeys, maxBytes = 1 << 14, 1 << 19
	minIndex          = 16
	// How much of a buffer is warmed at a time.
	warmEntries, warmBytes = 32, 1 << 10
)

// table has a sum for each key, and copies of the keys.
type table[Sum any] struct {
	scramble uint64 // ring.Hash has no seed, so this decides which keys probe past each other
	shards   [1 << shardBits]shard[Sum]
}

type shard[Sum any] struct {
	mu sync.Mutex
	// index is open-addressed, and at most a quarter full. A cell is an entry's place plus one.
	index []uint16
	buffer[Sum]
	spare buffer[Sum] // Drain's alone
}

type buffer[Sum any] struct {
	entries []entry[Sum]
	keys    []byte
}

type entry[Sum any] struct {
	hash   uint64
	sum    Sum
	offset uint32 // where its key begins; it ends where the next begins
}

func newTable[Sum any]() table[Sum] { return table[Sum]{scramble: rand.Uint64() | 1} }

func (t *table[Sum]) shard(hash uint64) *shard[Sum] { return &t.shards[hash>>(64-shardBits)] }

func home(scramble, hash uint64) int { return int(hash * scramble >> 48) }

// find returns a key's sum, which it adds if there is room. Otherwise it returns nil.
func (s *shard[Sum]) find(scramble, hash uint64, key string) (*Sum, Load) {
	if len(s.entries) == 0 {
		s.reindex(scramble, len(s.index)) // here and not in Drain, which would pull it into another core's cache
	} else if 4*len(s.entries) >= len(s.index) && len(s.entries) < maxKeys {
		s.reindex(scramble, 2*len(s.index))
	}
	mask := len(s.index) - 1
	cell := home(scramble, hash) & mask
	for ; s.index[cell] != 0; cell = (cell + 1) & mask {
		place := int(s.index[cell]) - 1
		if e := &s.entries[place]; e.hash == hash && s.key(place) == key {
			return &e.sum, Unchanged
		}
	}
	if len(s.entries) == maxKeys || len(s.keys)+len(key) > maxBytes {
		return nil, Full
	}
	if len(s.entries)%warmEntries == 0 {
		s.warm()
	}
	s.entries = append(s.entries, entry[Sum]{hash: hash, offset: uint32(len(s.keys))})
	s.keys = append(s.keys, key...)
	s.index[cell] = uint16(len(s.entries))
	sum := &s.entries[len(s.entries)-1].sum
	switch {
	case len(s.entries) == 1:
		return sum, First
	case len(s.entries) > maxKeys/4 || len(s.keys) > maxBytes/4:
		return sum, Crowded
	}
	return sum, Unchanged
}

// warm fetches the room for the next entries, all at once. Drain has left it in
// another core's cache, and otherwise each read of a new key would wait for a line.
func (b *buffer[Sum]) warm() {
	clear(b.entries[len(b.entries):min(cap(b.entries), len(b.entries)+warmEntries)])
	clear(b.keys[len(b.keys):min(cap(b.keys), len(b.keys)+warmBytes)])
}

func (b *buffer[Sum]) key(place int) string {
	end := len(b.keys)
	if place+1 < len(b.entries) {
		end = int(b.entries[place+1].offset)
	}
	key := b.keys[b.entries[place].offset:end]
	return unsafe.String(unsafe.SliceData(key), len(key))
}

func (s *shard[Sum]) reindex(scramble uint64, size int) {
	size = max(size, minIndex)
	s.index = slices.Grow(s.index[:0], size)[:size]
	clear(s.index)
	for place, e := range s.entries {
		cell := home(scramble, e.hash) & (size - 1)
		for s.index[cell] != 0 {
			cell = (cell + 1) & (size - 1)
		}
		s.index[cell] = uint16(place + 1)
	}
}

// Drain empties the tally into visit, with each key's ring.Hash.
// A key's memory is reused once visit returns.
func (t *table[Sum]) Drain(visit func(hash uint64, key string, sum *Sum)) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		if len(s.entries) > 0 {
			s.buffer, s.spare = s.spare, s.buffer
			s.fitIndex(len(s.spare.entries))
		}
		s.mu.Unlock()
		for place := range s.spare.entries {
			e := &s.spare.entries[place]
			visit(e.hash, s.spare.key(place), &e.sum)
		}
		s.spare.reset()
	}
}

// fitIndex sizes the index for as many keys again. One that a burst has left
// large would miss the processor's cache on every read.
func (s *shard[Sum]) fitIndex(keys int) {
	if s.index = s.index[:min(len(s.index), 1<<bits.Len(uint(5*keys)))]; oversized(cap(s.index)/4, keys) {
		s.index = nil
	}
}

// reset keeps the memory, unless a burst has left far more than is in use.
func (b *buffer[Sum]) reset() {
	switch {
	case len(b.entries) == 0:
	case oversized(cap(b.entries), len(b.entries)):
		*b = buffer[Sum]{}
	default:
		b.entries, b.keys = b.entries[:0], b.keys[:0]
	}
}

func oversized(room, keys int) bool { return room > 16*(keys+minIndex) }
