package store

import (
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/hold"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
)

// refreshPause is the least time between two refreshes of one key.
const refreshPause = 500 * time.Millisecond

// Result is what a load gave.
type Result[V any] struct {
	Value V
	Err   error
	// NotFound says that Err is an answer, which is kept, and no failure.
	NotFound bool
	// When a tier wants the copy to expire, and to be refreshed, at the latest.
	// Without such a wish they are clock.Forever.
	Expires, Refresh time.Duration
	// Life is nil unless the value has an end of its own.
	Life   *Life
	Weight int64
	// Size is the value's bytes, or 0 if they are not known. Large says that they
	// are worth reporting even while the key is cold.
	Size  uint32
	Large bool
}

// Life is when a value was asked for, and the end past which nothing serves it.
type Life struct{ Began, Ends time.Duration }

// EndedBefore reports whether the value's end came after it was asked for, and before a read that began at that time.
func (r *Result[V]) EndedBefore(read time.Duration) bool {
	return r.Life != nil && r.Life.Began < r.Life.Ends && r.Life.Ends <= read
}

// value is a result, and when it may be served.
type value[V any] struct {
	stamp hold.Stamp
	// A read asks for a refresh from refreshAt on, or within margin of the stamp's
	// end. Both are random, so clients reload apart.
	refreshAt, margin time.Duration
	Result[V]
	// The value is past its TTL from staleAt, and is not served from expires.
	staleAt, expires time.Duration
	nextRefreshAt    atomic.Int64
}

// Hit returns the result of the key with that ring.Hash, if there is one to serve.
// It counts the read of a hot key; that of a cold one is left to the caller.
func (s *Store[V]) Hit(hash uint64, key string) (result *Result[V], counted bool) {
	e := s.entries.Find(hash, key)
	if e == nil {
		return nil, false
	}
	for v := e.served.Load(); v != nil; v = e.served.Load() {
		if now, until := s.config.Clock.Now(), v.stamp.Until(); now >= v.refreshAt || now >= until-v.margin {
			if now >= min(until, v.expires) {
				return nil, false
			}
			s.considerRefresh(e, v, now)
		}
		// The lease vouches for the value only if it has not been discarded since.
		if e.served.Load() != v {
			continue
		}
		if meter := e.meter.Load(); meter != nil {
			meter.Hit(v.Size)
			return &v.Result, true
		}
		s.figures.coldHits.Inc()
		e.place.Touch()
		return &v.Result, false
	}
	return nil, false
}

func (e *entry[V]) servable(now time.Duration) *value[V] {
	if v := e.served.Load(); v != nil && now < min(v.stamp.Until(), v.expires) {
		return v
	}
	return nil
}

// considerRefresh renews a value whose lease is running out, and a hot one before
// its TTL. For a cold key that would mostly be a load which nobody reads.
func (s *Store[V]) considerRefresh(e *entry[V], v *value[V], now time.Duration) {
	unproven := now >= v.stamp.Until()-v.margin && !v.stamp.Short()
	wanted := unproven || now >= v.staleAt || now >= v.refreshAt && e.meter.Load() != nil
	if due := v.nextRefreshAt.Load(); wanted && int64(now) >= due && v.nextRefreshAt.CompareAndSwap(due, int64(now+refreshPause)) {
		s.OnRefresh(Job[V]{e, v})
	}
}

// newValue times a load's result. Its age counts from the start of the load.
func (s *Store[V]) newValue(load *Load[V], now time.Duration) *value[V] {
	v := &value[V]{Result: load.Result, stamp: load.hold.Stamp(load.started)}
	ttl, stale, between := s.config.TTL, s.config.ServeStale, s.config.Clock.Between
	if v.NotFound {
		ttl, stale = s.config.NotFoundTTL, 0
	}
	// A refresh starts early enough for a load as slow as this one.
	lead := func(life, low, high time.Duration) time.Duration {
		return min(life/2, max(between(low, high), 2*(now-load.started)))
	}
	life := between(ttl/10*9, ttl)
	v.staleAt = min(load.started+life, v.Expires)
	v.expires = min(v.staleAt+stale, clock.Forever)
	if v.Life != nil {
		v.expires = min(v.expires, v.Life.Ends)
	}
	v.refreshAt = min(load.started+life-lead(life, life/10, life/5), v.Refresh, v.staleAt)
	if v.stamp.Renewable() {
		// Late, since a lost node's heir is mostly known by then, and the new value gets a lease.
		v.margin = lead(lease.Term, lease.Term/40, lease.Term/8)
	} else {
		v.margin = lead(lease.Term, lease.Term/16, lease.Term/4)
	}
	if load.Refresh && v.Refresh <= now { // another client is renewing the tier's entry
		v.nextRefreshAt.Store(int64(now + refreshPause))
	}
	return v
}
