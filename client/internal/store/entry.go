package store

import (
	"strings"

	"github.com/hotkey/hotkey/client/internal/hold"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/ring"
)

func (s *Store[V]) newEntry(key string) *entry[V] {
	// The caller's key may be a small part of a large string.
	e := &entry[V]{store: s, key: strings.Clone(key), hash: ring.Hash(key)}
	e.place.Entry, e.place.Hash = e, e.hash
	if e.loads = s.loading[key]; e.loads != nil {
		e.loads.entry = e
	}
	s.entries.Set(e.key, e)
	return e
}

// keptLoad returns the latest load whose result is to be the entry's value, or nil.
func (s *Store[V]) keptLoad(e *entry[V]) *Load[V] {
	if load := e.loads.latest(); load != nil && load.entry == e {
		return load
	}
	return nil
}

// tidy removes a cold entry that has nothing left to keep, and gives up its hold.
func (s *Store[V]) tidy(e *entry[V]) {
	if e.meter.Load() != nil || e.value != nil || s.keptLoad(e) != nil {
		return
	}
	s.entries.Delete(e.key)
	if e.hold != nil && e.hold.Pending() {
		s.callTurn(e.loads)
	}
	if e.loads != nil {
		e.loads.entry, e.loads = nil, nil
	}
	e.hold.Release()
	e.hold = nil
}

// Settled serves what waited for a hold, or drops it.
func (e *entry[V]) Settled(h *hold.Hold) {
	s := e.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.hold != h {
		return
	}
	s.callTurn(e.loads)
	if h.Granted() {
		e.served.Store(e.value)
		return
	}
	s.abandonHold(e)
	s.tidy(e)
}

// abandonHold gives up an entry's hold, with all that still waited for it.
func (s *Store[V]) abandonHold(e *entry[V]) {
	if e.hold == nil {
		return
	}
	if e.served.Load() == nil {
		s.setValue(e, nil)
	}
	if load := s.keptLoad(e); load != nil {
		e.loads.live = nil
	}
	e.hold.Release()
	e.hold = nil
}

// setValue sets or, with nil, drops an entry's value. It is not served yet.
func (s *Store[V]) setValue(e *entry[V], v *value[V]) {
	if v == nil {
		e.served.Store(nil)
	}
	if e.value != nil {
		s.bytes -= e.value.Weight
	}
	if v != nil {
		s.bytes += v.Weight
	}
	e.value = v
	s.file(e)
}

func (s *Store[V]) setMeter(e *entry[V], meter *tally.Meter) {
	if e.meter.Swap(meter) != nil && meter == nil {
		e.place.Favour() // it has earned a place among the cold keys
	}
	s.file(e)
}

// file puts an entry among the hot values, the cold ones, or neither.
func (s *Store[V]) file(e *entry[V]) {
	switch {
	case e.value == nil:
		s.cold.Remove(&e.place)
		delete(s.hot, e)
	case e.meter.Load() != nil:
		s.cold.Remove(&e.place)
		s.hot[e] = struct{}{}
	default:
		s.cold.Put(&e.place, e.value.Weight)
		delete(s.hot, e)
	}
	s.figures.cached.Store(int64(s.len()))
	s.figures.bytes.Store(s.bytes)
}

func (s *Store[V]) len() int { return s.cold.Len() + len(s.hot) }
