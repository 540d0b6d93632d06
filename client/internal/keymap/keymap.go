// Package keymap is the map on the path of every read. It has one writer at a
// time, so lookups take no lock.
package keymap

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"sync/atomic"

	"github.com/hotkey/hotkey/client/internal/tags"
)

const minSlots = 2 * tags.Size

// Map maps keys to pointers. Get may run at any time; the caller must serialise Set and Delete.
type Map[T any] struct {
	seed       maphash.Seed
	table      atomic.Pointer[table[T]]
	used, live int // slots with a key, and those of them with a value
}

// table is open-addressed, and at most three quarters used.
type table[T any] struct {
	groups []atomic.Uint64 // each a tags.Group
	slots  []slot[T]
}

// A slot keeps its key until the table is replaced, so a reader that has seen
// its tag can read the key with no lock.
type slot[T any] struct {
	key   string
	value atomic.Pointer[T]
}

// New returns an empty map.
func New[T any]() *Map[T] {
	m := &Map[T]{seed: maphash.MakeSeed()}
	m.table.Store(newTable[T](0))
	return m
}

func newTable[T any](keys int) *table[T] {
	size := 1 << bits.Len(uint(max(minSlots, keys*5/2)-1))
	return &table[T]{groups: make([]atomic.Uint64, size/tags.Size), slots: make([]slot[T], size)}
}

// find returns the slot of a key and its value. Either may be nil.
func (m *Map[T]) find(key string) (*slot[T], *T) {
	t, hash := m.table.Load(), maphash.Comparable(m.seed, key)
	for i := tags.Home(hash); ; i++ {
		i &= len(t.groups) - 1
		group := tags.Group(t.groups[i].Load())
		for match := group.Match(hash); match != 0; match = match.Rest() {
			if s := &t.slots[i*tags.Size+match.First()]; s.key == key {
				return s, s.value.Load()
			}
		}
		if !group.Full() {
			return nil, nil
		}
	}
}

// add gives a slot to a key that has none.
func (t *table[T]) add(hash uint64, key string, value *T) {
	for i := tags.Home(hash); ; i++ {
		i &= len(t.groups) - 1
		if group := tags.Group(t.groups[i].Load()); !group.Full() {
			group, place := group.Add(hash)
			s := &t.slots[i*tags.Size+place]
			s.key = key
			s.value.Store(value)
			t.groups[i].Store(uint64(group))
			return
		}
	}
}

// Get returns the value of a key, or nil.
func (m *Map[T]) Get(key string) *T {
	_, value := m.find(key)
	return value
}

// All yields the values. It may run at any time, and may miss those set meanwhile.
func (m *Map[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		slots := m.table.Load().slots
		for i := range slots {
			if value := slots[i].value.Load(); value != nil && !yield(value) {
				return
			}
		}
	}
}

// Len returns the number of keys. It must not run beside Set or Delete.
func (m *Map[T]) Len() int { return m.live }

// Set gives a key a value, which must not be nil.
func (m *Map[T]) Set(key string, value *T) {
	if s, old := m.find(key); s != nil {
		if s.value.Store(value); old == nil {
			m.live++
		}
		return
	}
	if 4*m.used >= 3*len(m.table.Load().slots) {
		m.rebuild()
	}
	m.table.Load().add(maphash.Comparable(m.seed, key), key, value)
	m.used, m.live = m.used+1, m.live+1
}

// Delete removes a key, if it is there.
func (m *Map[T]) Delete(key string) {
	if s, old := m.find(key); old != nil {
		s.value.Store(nil)
		// A table that has emptied must not stay large: it keeps its keys, and All walks it.
		if m.live--; m.used > 16*(m.live+minSlots) {
			m.rebuild()
		}
	}
}

// rebuild sizes the table for the live keys, and sheds the deleted ones.
func (m *Map[T]) rebuild() {
	old, fresh := m.table.Load(), newTable[T](m.live)
	for i := range old.slots {
		if s := &old.slots[i]; s.value.Load() != nil {
			fresh.add(maphash.Comparable(m.seed, s.key), s.key, s.value.Load())
		}
	}
	m.table.Store(fresh)
	m.used = m.live
}
