package store

import (
	"slices"
	"time"

	"github.com/hotkey/hotkey/client/internal/hold"
)

// Load is one load of one key. Whoever is given a new one must run it, and call Finish.
type Load[V any] struct {
	Key string
	// Hot and Kept say whether the key is hot, and whether the result is meant to be cached.
	Hot, Kept bool
	// Refresh says that readers are still served the old value.
	Refresh bool
	// Done is closed once Result is set.
	Done   chan struct{}
	Result *Result[V]
	// Started is when it began.
	Started time.Duration
	// Batch must be set by the reader that began the load, before it leaves.
	Batch Batch

	// The store's lock guards the rest.
	state   loadState
	peers   *keyLoads[V] // valid until it is retired
	depth   int
	readers int
	// doubted says that a reader has given up on it, so it may be stuck.
	doubted bool
	// batched says that it ends only with the loads of other keys.
	batched bool
	entry   *entry[V] // nil unless it is kept
	hold    *hold.Hold
}

// Batch runs a load, and hears once nobody wants the result.
type Batch interface{ Abandon() }

type loadState uint8

const (
	attended   loadState = iota // some reader waits for it
	background                  // a fill or a refresh
	unattended                  // its readers have left, but its key is hot
	abandoned
	finished
)

// begin starts a load, under a hold if its result is to be kept. e may be nil.
func (s *Store[V]) begin(key string, e *entry[V], now time.Duration) *Load[V] {
	if e == nil && s.keepsCold(key) {
		e = s.newEntry(key)
	}
	load := &Load[V]{Key: key, Done: make(chan struct{}), Started: now}
	if e != nil {
		if !e.hold.Current() {
			s.abandonHold(e)
			e.hold, e.urgedAt = s.config.Holds.Ask(e.hash, e, now), 0
		}
		if load.Hot = e.meter.Load() != nil; e.hold != nil {
			load.Kept, load.entry, load.hold = true, e, e.hold
		}
		if load.Hot && load.Kept {
			e.hold.Urge()
		}
	}
	loads := s.track(key, e)
	loads.running, loads.lastStart, loads.live = loads.running+1, now, append(loads.live, load)
	load.peers = loads
	s.inFlight++
	if loads.turn != nil {
		loads.turn.load = load
		s.callTurn(loads)
	}
	if e != nil {
		s.tidy(e)
	}
	return load
}

// Finish records the results of some loads, and wakes their readers. Nobody may change the results afterwards.
func (s *Store[V]) Finish(loads []*Load[V], results []Result[V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, load := range loads {
		if load.Result = &results[i]; load.state != abandoned {
			answered := load.Result.Err == nil || load.Result.NotFound
			if !answered {
				s.figures.loadErrors.Add(1)
			} else if key := load.peers; load.Kept && s.keptLoad(load.entry) != nil && slices.Contains(key.live, load) {
				key.live = key.live[slices.Index(key.live, load):]
				s.keep(load.entry, s.newValue(load, s.config.Clock.Now()))
			}
			s.retire(load, finished)
		}
		s.inFlight--
		close(load.Done)
	}
}

// Leave says that a reader has stopped waiting for a load. A load that nobody
// waits for is abandoned: at a stalled origin it would only stand in the way.
func (s *Store[V]) Leave(load *Load[V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	load.readers, load.doubted = load.readers-1, !load.Hot
	switch {
	case load.readers > 0 || load.state != attended:
	case load.Hot && load.Kept && s.keptLoad(load.entry) == load && s.unattended < s.config.MaxUnattended:
		load.state = unattended
		s.unattended++
	default:
		s.retire(load, abandoned)
		load.Batch.Abandon()
	}
}

// retire takes a load out of those that its key has in flight.
func (s *Store[V]) retire(load *Load[V], state loadState) {
	if load.state == unattended {
		s.unattended--
	}
	load.state = state
	loads, e := load.peers, load.peers.entry
	loads.running, loads.live = loads.running-1, slices.DeleteFunc(loads.live, func(other *Load[V]) bool { return other == load })
	if loads.running == 0 && (loads.turn == nil || !s.awaitsHold(e)) {
		s.callTurn(loads)
	}
	if e != nil {
		s.tidy(e)
	}
}

// Job is a fill or a refresh. It lapses if the entry's value is no longer old,
// so an invalidation causes no load.
type Job[V any] struct {
	entry *entry[V]
	old   *value[V]
}

// Fill returns the job of loading a hot key that has no value.
func (s *Store[V]) Fill(key string) Job[V] { return Job[V]{entry: s.entries.Get(key)} }

// Lapsed reports whether a job has surely lost its point. It takes no lock.
func (s *Store[V]) Lapsed(j Job[V]) bool {
	e := j.entry
	return e == nil || s.entries.Get(e.key) != e || e.served.Load() != j.old || j.old == nil && e.meter.Load() == nil
}

// Begin starts a job's load, or returns nil if it is not needed.
func (s *Store[V]) Begin(j Job[V]) *Load[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, now := j.entry, s.config.Clock.Now()
	if s.Lapsed(j) || e.value != j.old || j.old == nil && !s.hasRoomFor(e) {
		return nil
	}
	if running := s.keptLoad(e); running != nil && now < running.hold.Stamp(running.Started).Until() {
		return nil
	}
	load := s.begin(e.key, e, now)
	load.state, load.Refresh = background, j.old != nil
	return load
}
