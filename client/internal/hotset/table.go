package hotset

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/hotkey/hotkey/client/internal/tags"
)

const (
	slots    = tags.Size - 1 // in a bucket, which is then as large as a cache line
	meanLoad = 5             // the most keys for each bucket

	onePassed  = 1 << (8 * slots)
	mostPassed = 127 * onePassed // any more would look like a tag
)

// table is a hash table of fixed size, with one writer and any number of readers.
// A key is in the first bucket from its home on that had a free slot, and never moves.
type table struct {
	buckets  []bucket
	scramble uint64 // ring.Hash has no seed
	shift    uint8
}

type bucket struct {
	// tags is a tags.Group. Its spare top byte counts the keys that passed this bucket by
	// because it was full, and sticks at its most. While that is 0, a search ends here.
	tags atomic.Uint64
	keys [slots]atomic.Pointer[Key]
}

func (b *bucket) group() tags.Group { return tags.Group(b.tags.Load()) }

func (b *bucket) setGroup(group tags.Group) { b.tags.Store(uint64(group)) }

func newTable(keys int) *table {
	size := bits.Len(uint(keys/meanLoad) | 1)
	t := &table{buckets: make([]bucket, 1<<size), scramble: rand.Uint64() | 1, shift: uint8(64 - size)}
	clear(t.buckets) // a new page that is read before it is written faults twice
	return t
}

func (t *table) room() int { return meanLoad * len(t.buckets) }

func (t *table) home(hash uint64) int { return int(hash * t.scramble >> (t.shift & 63)) }

func (t *table) at(i int) *bucket { return &t.buckets[i&(len(t.buckets)-1)] }

func (t *table) find(hash uint64, name string) *Key {
	home := t.home(hash)
	for i := range t.buckets {
		b := t.at(home + i)
		group := b.group()
		for set := group.Match(hash); set != 0; set = set.Rest() {
			if k := b.keys[set.First()].Load(); k != nil && k.name == name {
				return k
			}
		}
		if group < onePassed {
			break
		}
	}
	return nil
}

// put adds a key that is not there, and for which there is room.
func (t *table) put(hash uint64, k *Key) {
	for i := t.home(hash); ; i++ {
		b := t.at(i)
		group := b.group()
		if slot := group.Unused().First(); slot < slots {
			b.keys[slot].Store(k)
			b.setGroup(group.With(slot, hash))
			return
		}
		if group < mostPassed {
			b.setGroup(group + onePassed)
		}
	}
}

// remove removes a key that is there.
func (t *table) remove(hash uint64, k *Key) {
	for i := t.home(hash); ; i++ {
		b := t.at(i)
		group := b.group()
		for set := group.Match(hash); set != 0; set = set.Rest() {
			if slot := set.First(); b.keys[slot].Load() == k {
				b.setGroup(group.Without(slot))
				b.keys[slot].Store(nil)
				return
			}
		}
		if group < mostPassed {
			b.setGroup(group - onePassed)
		}
	}
}

func (t *table) all(yield func(*Key) bool) {
	for i := range t.buckets {
		b := &t.buckets[i]
		for set := b.group().Used(); set != 0; set = set.Rest() {
			if k := b.keys[set.First()].Load(); k != nil && !yield(k) {
				return
			}
		}
	}
}
