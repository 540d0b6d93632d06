package hotset

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

const (
	slots    = 7 // in a bucket, which is then as large as a cache line
	meanLoad = 5 // the most keys for each bucket

	// Of the bytes of a bucket's tags.
	lowBits, highBits = 0x01010101010101, 0x80808080808080
	onePassed         = 1 << (8 * slots)
	mostPassed        = 255 * onePassed
)

// table is a hash table of fixed size, with one writer and any number of readers.
// A key is in the first bucket from its home on that had a free slot, and never moves.
type table struct {
	buckets  []bucket
	scramble uint64 // ring.Hash has no seed
	shift    uint8
}

type bucket struct {
	// tags has a byte for each slot: 0 if it is free, and else the tag of its key. The top byte counts
	// the keys that passed this bucket by because it was full, and sticks at 255. At 0 a search ends here.
	tags atomic.Uint64
	keys [slots]atomic.Pointer[Key]
}

func newTable(keys int) *table {
	size := bits.Len(uint(keys/meanLoad) | 1)
	t := &table{buckets: make([]bucket, 1<<size), scramble: rand.Uint64() | 1, shift: uint8(64 - size)}
	clear(t.buckets) // a new page that is read before it is written faults twice
	return t
}

func (t *table) room() int { return meanLoad * len(t.buckets) }

func (t *table) home(hash uint64) int { return int(hash * t.scramble >> (t.shift & 63)) }

func (t *table) at(i int) *bucket { return &t.buckets[i&(len(t.buckets)-1)] }

func tagOf(hash uint64) uint64 { return hash&0x7f | 0x80 }

// matches has a bit for each slot with the tag of a hash, and rarely for another.
func matches(tags, hash uint64) uint64 {
	differences := tags ^ tagOf(hash)*lowBits
	return (differences - lowBits) &^ differences & highBits
}

// firstSlot returns the slot of the lowest of such bits.
func firstSlot(set uint64) int { return bits.TrailingZeros64(set) / 8 }

func (t *table) find(hash uint64, name string) *Key {
	home := t.home(hash)
	for i := range t.buckets {
		b := t.at(home + i)
		tags := b.tags.Load()
		for set := matches(tags, hash); set != 0; set &= set - 1 {
			if k := b.keys[firstSlot(set)].Load(); k != nil && k.name == name {
				return k
			}
		}
		if tags < onePassed {
			break
		}
	}
	return nil
}

// put adds a key that is not there, and for which there is room.
func (t *table) put(hash uint64, k *Key) {
	for i := t.home(hash); ; i++ {
		b := t.at(i)
		tags := b.tags.Load()
		if free := ^tags & highBits; free != 0 {
			slot := firstSlot(free)
			b.keys[slot].Store(k)
			b.tags.Store(tags | tagOf(hash)<<(8*slot))
			return
		}
		if tags < mostPassed {
			b.tags.Store(tags + onePassed)
		}
	}
}

// remove removes a key that is there.
func (t *table) remove(hash uint64, k *Key) {
	for i := t.home(hash); ; i++ {
		b := t.at(i)
		tags := b.tags.Load()
		for set := matches(tags, hash); set != 0; set &= set - 1 {
			if slot := firstSlot(set); b.keys[slot].Load() == k {
				b.tags.Store(tags &^ (0xff << (8 * slot)))
				b.keys[slot].Store(nil)
				return
			}
		}
		if tags < mostPassed {
			b.tags.Store(tags - onePassed)
		}
	}
}

func (t *table) all(yield func(*Key) bool) {
	for i := range t.buckets {
		b := &t.buckets[i]
		for set := b.tags.Load() & highBits; set != 0; set &= set - 1 {
			if k := b.keys[firstSlot(set)].Load(); k != nil && !yield(k) {
				return
			}
		}
	}
}
