package store

import "time"

// maxSpare caps the keyLoads that wait to be used again.
const maxSpare = 64

// keyLoads is the loads in flight for one key, and the readers that wait to begin another.
// While a key has both this and an entry, each points to the other.
type keyLoads[V any] struct {
	key       string
	entry     *entry[V]
	running   int
	lastStart time.Duration
	// live are those that have not been discarded or overtaken, oldest first. No other's result is kept.
	live []*Load[V]
	turn *Turn[V]
}

func (k *keyLoads[V]) latest() *Load[V] {
	if k == nil || len(k.live) == 0 {
		return nil
	}
	return k.live[len(k.live)-1]
}

// loadsOf returns what a key has in flight, or nil. e is its entry, or nil.
func (s *Store[V]) loadsOf(key string, e *entry[V]) *keyLoads[V] {
	if e != nil {
		return e.loads
	}
	return s.loading[key]
}

// track is loadsOf for a key that is about to have a load or a turn.
func (s *Store[V]) track(key string, e *entry[V]) *keyLoads[V] {
	loads := s.loadsOf(key, e)
	if loads != nil {
		return loads
	}
	if last := len(s.spare) - 1; last < 0 {
		loads = &keyLoads[V]{}
	} else {
		loads, s.spare = s.spare[last], s.spare[:last]
	}
	if s.loading[key], loads.key, loads.entry = loads, key, e; e != nil {
		e.loads = loads
	}
	return loads
}

// callTurn wakes the readers that wait for their turn at a key, and forgets the key if it has no load.
func (s *Store[V]) callTurn(loads *keyLoads[V]) {
	if loads == nil {
		return
	}
	if loads.turn != nil {
		close(loads.turn.call)
		loads.turn = nil
	}
	if loads.running > 0 {
		return
	}
	if delete(s.loading, loads.key); loads.entry != nil {
		loads.entry.loads = nil
	}
	if *loads = (keyLoads[V]{live: loads.live}); len(s.spare) < maxSpare {
		s.spare = append(s.spare, loads)
	}
}
