package store

import (
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

// An open value begins empty, and its owner adds to it the results of reads that
// begin afterwards. They all share its hold, and go when it does.

// Peek returns the result that may be served for a key, or nil.
// It counts nothing, and takes no lock.
func (s *Store[V]) Peek(key string, now time.Duration) *Result[V] {
	e := s.entries.Get(key)
	if e == nil {
		return nil
	}
	// The lease vouches for the value only if it has not been discarded since.
	if v := e.servable(now); v != nil && e.served.Load() == v {
		e.place.Touch()
		return &v.Result
	}
	return nil
}

// Open returns a key's value, whose hold may still be pending. If there is none
// it begins with empty. It returns nil for a key that cannot be kept.
func (s *Store[V]) Open(key string, empty V, weight int64) *Result[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, now := s.entries.Get(key), s.config.Clock.Now()
	if e != nil && e.value != nil {
		if now < min(e.value.stamp.Until(), e.value.expires) {
			e.hold.Urge()
			return &e.value.Result
		}
		s.setValue(e, nil)
	}
	load := s.begin(key, e, now)
	load.Result = &Result[V]{Value: empty, Expires: clock.Forever, Refresh: clock.Forever, Weight: weight}
	if load.Kept {
		s.keep(load.entry, s.newValue(load, now))
	}
	s.retire(load, finished)
	if s.inFlight--; !load.Kept || load.entry.value == nil {
		return nil
	}
	return &load.entry.value.Result
}

// Grow adds to the weight of an open value, unless that has gone.
func (s *Store[V]) Grow(key string, result *Result[V], bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries.Get(key); e != nil && e.value != nil && &e.value.Result == result {
		s.bytes, result.Weight = s.bytes+bytes, result.Weight+bytes
		s.keep(e, e.value)
		s.tidy(e)
	}
}
