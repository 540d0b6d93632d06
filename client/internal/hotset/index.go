package hotset

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/ring"
)

const minSlots = 16

// index finds hot keys by their ring.Hash, with no lock. The caller must serialise the rest.
//
// A keymap.Map keeps each name in its slot for good, and so needs a new table whenever enough
// keys have come and gone. Here a Key has the name, and its slot can go to the next one.
type index struct {
	table      atomic.Pointer[table]
	used, live int // slots with a mark, and those of them with a key
}

// table is open-addressed, and at most half used.
type table struct {
	slots    []slot
	scramble uint64 // ring.Hash has no seed
	shift    uint8
}

type slot struct {
	mark atomic.Uint64 // a hash, made odd; 0 ends a search
	key  atomic.Pointer[Key]
}

func (t *table) home(mark uint64) int { return int(mark * t.scramble >> (t.shift & 63)) }

func (t *table) at(i int) *slot { return &t.slots[i&(len(t.slots)-1)] }

// locate returns a key, or nil, and where the search for it ended.
func (t *table) locate(hash uint64, name string) (k *Key, i int) {
	for i = t.home(hash | 1); ; i++ {
		switch s := t.at(i); s.mark.Load() {
		case 0:
			return nil, i
		case hash | 1:
			if k = s.key.Load(); k != nil && k.name == name {
				return k, i
			}
		}
	}
}

// put reports whether the key took a slot that had no mark.
func (t *table) put(mark uint64, k *Key) (unused bool) {
	i := t.home(mark)
	for t.at(i).key.Load() != nil {
		i++
	}
	t.at(i).key.Store(k)
	return t.at(i).mark.Swap(mark) == 0
}

func (x *index) find(hash uint64, name string) *Key {
	k, _ := x.table.Load().locate(hash, name)
	return k
}

// findAll passes each name to visit, with its key or nil. It touches many slots
// ahead of that, so that their cache misses overlap.
func (x *index) findAll(names wire.KeyList, visit func(i int, hash uint64, name string, k *Key)) {
	var ahead [32]struct {
		hash uint64
		name string
	}
	for i, name := range names.All {
		n := i % len(ahead)
		if ahead[n].hash, ahead[n].name = ring.Hash(name), name; n < len(ahead)-1 && i < names.Len()-1 {
			continue
		}
		t := x.table.Load()
		for j := range n + 1 {
			t.at(t.home(ahead[j].hash | 1)).mark.Load()
		}
		for j, next := range ahead[:n+1] {
			visit(i-n+j, next.hash, next.name, x.find(next.hash, next.name))
		}
	}
}

// all may miss the keys that are added meanwhile.
func (x *index) all() iter.Seq[*Key] {
	return func(yield func(*Key) bool) {
		slots := x.table.Load().slots
		for i := range slots {
			if k := slots[i].key.Load(); k != nil && !yield(k) {
				return
			}
		}
	}
}

// add adds a key that is not there.
func (x *index) add(hash uint64, k *Key) {
	if x.reserve(1); x.table.Load().put(hash|1, k) {
		x.used++
	}
	x.live++
}

// remove removes a key that is there.
func (x *index) remove(hash uint64, k *Key) {
	t := x.table.Load()
	_, i := t.locate(hash, k.name)
	t.at(i).key.Store(nil)
	x.live--
	// No search needs to get past the end of a run of marks.
	for ; t.at(i+1).mark.Load() == 0 && t.at(i).key.Load() == nil && t.at(i).mark.Swap(0) != 0; i-- {
		x.used--
	}
}

// reserve makes room for more keys.
func (x *index) reserve(more int) {
	if 2*(x.used+more) > len(x.table.Load().slots) {
		x.resize(x.live + more)
	}
}

func (x *index) sparse() bool { return len(x.table.Load().slots) > 16*(x.live+minSlots) }

// trim shrinks a table that has emptied.
func (x *index) trim() {
	if x.sparse() {
		x.resize(x.live)
	}
}

func (x *index) resize(keys int) {
	size := bits.Len(uint(max(minSlots, 3*keys) - 1))
	fresh := &table{slots: make([]slot, 1<<size), scramble: rand.Uint64() | 1, shift: uint8(64 - size)}
	clear(fresh.slots) // a new page that is read before it is written faults twice
	if old := x.table.Load(); old != nil {
		for i := range old.slots {
			if k := old.slots[i].key.Load(); k != nil {
				fresh.put(old.slots[i].mark.Load(), k)
			}
		}
	}
	x.table.Store(fresh)
	x.used = x.live
}
