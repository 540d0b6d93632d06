package tally

import (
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

// table has a sum for each key, and copies of the keys.
type table[Sum any] struct {
	scramble uint64 // ring.Hash has no seed, so this decides which keys probe past each other
	shards   [1 << shardBits]shard[Sum]
}

type shard[Sum any] struct {
	mu sync.Mutex
	buffer[Sum]
	spare buffer[Sum] // Drain's alone
	_     [40]byte
}

type buffer[Sum any] struct {
	index   []uint16 // open-addressed; an entry's place plus one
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
func (b *buffer[Sum]) find(scramble, hash uint64, key string) (*Sum, Load) {
	if len(b.entries) == 0 {
		clear(b.index) // here and not in Drain, which would pull it into another core's cache
	}
	if 4*len(b.entries) >= len(b.index) && len(b.entries) < maxKeys {
		b.reindex(scramble, max(minIndex, 4*len(b.index)))
	}
	mask := len(b.index) - 1
	cell := home(scramble, hash) & mask
	for ; b.index[cell] != 0; cell = (cell + 1) & mask {
		place := int(b.index[cell]) - 1
		if e := &b.entries[place]; e.hash == hash && b.key(place) == key {
			return &e.sum, Unchanged
		}
	}
	if len(b.entries) == maxKeys || len(b.keys)+len(key) > maxBytes {
		return nil, Full
	}
	b.entries = append(b.entries, entry[Sum]{hash: hash, offset: uint32(len(b.keys))})
	b.keys = append(b.keys, key...)
	b.index[cell] = uint16(len(b.entries))
	sum := &b.entries[len(b.entries)-1].sum
	switch {
	case len(b.entries) == 1:
		return sum, First
	case len(b.entries) > maxKeys/4 || len(b.keys) > maxBytes/4:
		return sum, Crowded
	}
	return sum, Unchanged
}

func (b *buffer[Sum]) key(place int) string {
	end := len(b.keys)
	if place+1 < len(b.entries) {
		end = int(b.entries[place+1].offset)
	}
	key := b.keys[b.entries[place].offset:end]
	return unsafe.String(unsafe.SliceData(key), len(key))
}

func (b *buffer[Sum]) reindex(scramble uint64, size int) {
	b.index = make([]uint16, size)
	for place, e := range b.entries {
		cell := home(scramble, e.hash) & (size - 1)
		for b.index[cell] != 0 {
			cell = (cell + 1) & (size - 1)
		}
		b.index[cell] = uint16(place + 1)
	}
}

// Drain empties the tally into visit, with each key's ring.Hash.
// A key's memory is reused once visit returns.
func (t *table[Sum]) Drain(visit func(hash uint64, key string, sum Sum)) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		if len(s.entries) > 0 {
			s.buffer, s.spare = s.spare, s.buffer
		}
		s.mu.Unlock()
		for place, e := range s.spare.entries {
			visit(e.hash, s.spare.key(place), e.sum)
		}
		s.spare.reset()
	}
}

// reset keeps the memory, unless a burst has left far more than is in use.
func (b *buffer[Sum]) reset() {
	switch {
	case len(b.entries) == 0:
	case len(b.index) > 64*(len(b.entries)+minIndex):
		*b = buffer[Sum]{}
	default:
		b.entries, b.keys = b.entries[:0], b.keys[:0]
	}
}
