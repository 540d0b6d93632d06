package hotset

import (
	"iter"
	"sync/atomic"

	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/ring"
)

// index finds hot keys by their ring.Hash, with no lock. The caller must serialise the rest.
//
// A keymap.Map keeps each name in its slot for good, and so needs a new table whenever enough
// keys have come and gone. Here a Key has the name, and its slot can go to the next one.
type index struct {
	table atomic.Pointer[table]
	live  int
}

func (x *index) find(hash uint64, name string) *Key { return x.table.Load().find(hash, name) }

// findAll passes each name to visit, with its key or nil. It touches many buckets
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
			t.at(t.home(ahead[j].hash)).tags.Load()
		}
		for j, next := range ahead[:n+1] {
			visit(i-n+j, next.hash, next.name, x.find(next.hash, next.name))
		}
	}
}

// all may miss the keys that are added meanwhile.
func (x *index) all() iter.Seq[*Key] {
	return func(yield func(*Key) bool) { x.table.Load().all(yield) }
}

// add adds a key that is not there.
func (x *index) add(hash uint64, k *Key) {
	x.reserve(1)
	x.table.Load().put(hash, k)
	x.live++
}

// remove removes a key that is there.
func (x *index) remove(hash uint64, k *Key) {
	x.table.Load().remove(hash, k)
	x.live--
}

// reserve makes room for more keys.
func (x *index) reserve(more int) {
	if x.live+more > x.table.Load().room() {
		x.resize(x.live + more)
	}
}

// trim shrinks a table that has emptied.
func (x *index) trim() {
	if x.table.Load().room() > 8*(x.live+2*slots) {
		x.resize(x.live)
	}
}

func (x *index) resize(keys int) {
	fresh := newTable(keys + keys/2)
	if old := x.table.Load(); old != nil {
		for k := range old.all {
			fresh.put(k.hash(), k)
		}
	}
	x.table.Store(fresh)
}
