// Package keymap is the map on the path of every read. It has one writer at a
// time, so lookups take no lock, and it takes the hash that the caller needs anyway.
package keymap

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/hotkey/hotkey/ring"
)

const minSlots = 16

// Map maps keys to pointers. Get and Find may run at any time; the caller must
// serialise Set and Delete.
type Map[T any] struct {
	table      atomic.Pointer[table[T]]
	used, live int // slots with a key, and those of them with a value
}

// table is open-addressed, and at most half used.
type table[T any] struct {
	slots    []slot[T]
	scramble uint64 // ring.Hash has no seed, so this decides which keys probe past each other
	shift    uint8
}

// A slot keeps its key until the table is replaced, so a reader that has seen
// its mark can read the key with no lock.
type slot[T any] struct {
	mark  atomic.Uint64 // the key's hash, made odd; 0 while unused
	key   string
	value atomic.Pointer[T]
}

// New returns an empty map.
func New[T any]() *Map[T] {
	m := &Map[T]{}
	m.table.Store(newTable[T](0))
	return m
}

func newTable[T any](keys int) *table[T] {
	size := bits.Len(uint(max(minSlots, 4*keys) - 1))
	return &table[T]{slots: make([]slot[T], 1<<size), scramble: rand.Uint64() | 1, shift: uint8(64 - size)}
}

// locate returns the slot of a key, or else the unused slot where it belongs.
func (t *table[T]) locate(mark uint64, key string) (s *slot[T], found bool) {
	for i := int(mark * t.scramble >> (t.shift & 63)); ; i = (i + 1) & (len(t.slots) - 1) {
		s = &t.slots[i]
		if seen := s.mark.Load(); seen == 0 || seen == mark && s.key == key {
			return s, seen != 0
		}
	}
}

// Find returns the value of a key with that ring.Hash, or nil.
func (m *Map[T]) Find(hash uint64, key string) *T {
	if s, found := m.table.Load().locate(hash|1, key); found {
		return s.value.Load()
	}
	return nil
}

// Get returns the value of a key, or nil.
func (m *Map[T]) Get(key string) *T { return m.Find(ring.Hash(key), key) }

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
	if 2*m.used >= len(m.table.Load().slots) {
		m.rebuild()
	}
	m.set(m.table.Load(), ring.Hash(key)|1, key, value)
}

func (m *Map[T]) set(t *table[T], mark uint64, key string, value *T) {
	s, found := t.locate(mark, key)
	if s.value.Swap(value) == nil {
		m.live++
	}
	if !found {
		s.key = key
		s.mark.Store(mark)
		m.used++
	}
}

// Delete removes a key, if it is there.
func (m *Map[T]) Delete(key string) {
	if s, found := m.table.Load().locate(ring.Hash(key)|1, key); found && s.value.Swap(nil) != nil {
		// A table that has emptied must not stay large: it keeps its keys, and All walks it.
		if m.live--; m.used > 16*(m.live+minSlots) {
			m.rebuild()
		}
	}
}

// rebuild sizes the table for the live keys, and sheds the deleted ones.
func (m *Map[T]) rebuild() {
	old, fresh := m.table.Load(), newTable[T](m.live)
	m.used, m.live = 0, 0
	for i := range old.slots {
		if s := &old.slots[i]; s.value.Load() != nil {
			m.set(fresh, s.mark.Load(), s.key, s.value.Load())
		}
	}
	m.table.Store(fresh)
}
