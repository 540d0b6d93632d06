package store

import "time"

const (
	maxInFlight = 1 << 16
	// A key's loads start this far apart for each that is running, up to the
	// maximum. A burst of readers then shares a few, and a trickle waits for none.
	loadGap, maxLoadGap = 2 * time.Millisecond, 100 * time.Millisecond
	// holdPatience is how long readers wait for an owner to grant a hold or to renew a
	// short lease, before they load for themselves.
	holdPatience = 5 * time.Millisecond
)

// Read is one reader's progress towards the result of a key that it missed.
type Read[V any] struct {
	Key string
	// Plan sets Result, Load or Overloaded, or else Turn, after which the reader plans again.
	Result     *Result[V]
	Load       *Load[V]
	Overloaded bool
	Turn       *Turn[V]
	// Planned is when Plan last took it further.
	Planned time.Duration
}

// Waiting reports whether the reader must wait for its turn.
func (r *Read[V]) Waiting() bool { return r.Result == nil && r.Load == nil && !r.Overloaded }

// Turn gathers the readers that cannot join a load that has begun, because no hold
// says that its key was not invalidated since. They share the next load.
type Turn[V any] struct {
	// The turn comes when Ready is closed, or at Due.
	Ready <-chan struct{}
	call  chan struct{} // Ready, unless the readers wait for a pong
	Due   time.Duration
	load  *Load[V] // one that began after all these readers came
}

// Plan takes each waiting read a step further, and appends the loads to run to an empty list.
// depth is the number of loaders that the reads come through. A reader must
// Leave a load that it does not wait out.
func (s *Store[V]) Plan(reads []Read[V], depth int, begun []*Load[V]) []*Load[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.Clock.Now()
	for i := range reads {
		r := &reads[i]
		if !r.Waiting() {
			continue
		}
		r.Planned = now
		e := s.entries.Get(r.Key)
		if e != nil {
			if v := e.servable(now); v != nil {
				r.Result = &v.Result
				e.place.Touch()
				continue
			}
			if s.awaitRenewal(r, e, now) {
				continue
			}
		}
		loads := s.loadsOf(r.Key, e)
		// A loader waits only for loads deeper than its own, so none can wait in a circle.
		// And the read of one cold key does not wait for the slowest of another's batch.
		if load := s.joinable(r, loads, now); load != nil && load.depth >= depth && (load.Hot || !load.batched || len(reads) > 1) {
			if r.Load, load.readers = load, load.readers+1; e != nil {
				e.place.Touch()
			}
			continue
		}
		if r.Overloaded = s.inFlight >= maxInFlight; r.Overloaded {
			continue
		}
		if r.Turn == nil && depth == 0 {
			if r.Turn = s.turn(r.Key, e, loads, now); r.Turn != nil {
				continue
			}
		}
		r.Load = s.begin(r.Key, e, now)
		r.Load.depth, r.Load.readers, begun = depth, 1, append(begun, r.Load)
		if r.Turn != nil {
			r.Turn.load = r.Load
		}
	}
	for _, load := range begun {
		load.batched = len(begun) > 1
	}
	return begun
}

// awaitRenewal gives a read a turn if all that its value lacks is the next pong of
// a short lease, as after each pause of a slow client.
func (s *Store[V]) awaitRenewal(r *Read[V], e *entry[V], now time.Duration) bool {
	v, due := e.served.Load(), now+holdPatience
	if r.Turn != nil {
		due = r.Turn.Due
	}
	if v == nil || now >= min(v.expires, due) || !v.stamp.Short() || !v.stamp.Renewable() {
		return false
	}
	r.Turn = &Turn[V]{Ready: s.config.Holds.Renewed(), Due: due}
	return true
}

// joinable returns a load whose result is as good for a reader as its own would be.
func (s *Store[V]) joinable(r *Read[V], loads *keyLoads[V], now time.Duration) *Load[V] {
	if r.Turn != nil && r.Turn.load != nil && r.Turn.load.state != abandoned {
		return r.Turn.load
	}
	load := loads.latest()
	if load == nil || load.doubted || s.closed {
		return nil
	}
	if s.config.Holds.IsAlone() || load.Kept && load.hold.Granted() && now < load.hold.Stamp(load.Started).Until() {
		return load
	}
	return nil
}

// turn returns the turn that a reader should wait for, or nil if it may load at once.
func (s *Store[V]) turn(key string, e *entry[V], loads *keyLoads[V], now time.Duration) *Turn[V] {
	if loads != nil && loads.turn != nil && now < loads.turn.Due {
		return loads.turn
	}
	var due time.Duration
	if s.awaitsHold(e) {
		if e.urgedAt == 0 {
			e.urgedAt = now
			e.hold.Urge()
		}
		due = e.urgedAt + holdPatience
	}
	// Under a granted hold, later readers can join the new load.
	if held := e != nil && e.hold.Current() && e.hold.Granted(); loads != nil && loads.running > 0 && !held {
		due = max(due, loads.lastStart+min(time.Duration(loads.running)*loadGap, maxLoadGap))
	}
	if due <= now {
		return nil
	}
	s.callTurn(loads)
	call := make(chan struct{})
	turn := &Turn[V]{Ready: call, call: call, Due: due}
	s.track(key, e).turn = turn
	return turn
}

// awaitsHold reports whether the grant of a hold is all that an entry's readers lack.
func (s *Store[V]) awaitsHold(e *entry[V]) bool {
	return e != nil && e.hold != nil && e.hold.Pending() && (e.value != nil && e.served.Load() == nil || s.keptLoad(e) != nil)
}
