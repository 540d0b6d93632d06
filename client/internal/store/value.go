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
	// Size is the value's bytes, or 0 if they are not known. Large says that they
	// are worth reporting even while the key is cold.
	Size  uint32
	Large bool
	// NotFound says that Err is an answer, which is kept, and no failure.
	NotFound bool
	Err      error
	Value    V
	// When a tier wants the copy to expire, and to be refreshed, at the latest.
	// Without such a wish they are clock.Forever.
	Expires, Refresh time.Duration
	// Life is nil unless the value has an end of its own.
	Life   *Life
	Weight int64
}

// Life is when a value was asked for, and the end past which nothing serves it.
type Life struct{ Began, Ends time.Duration }

// EndedBefore reports whether the value's end came after it was asked for, and before a read that began at that time.
func (r *Result[V]) EndedBefore(read time.Duration) bool {
	return r.Life != nil && r.Life.Began < r.Life.Ends && r.Life.Ends <= read
}

// timing says until when a value needs no refresh.
type timing struct {
	stamp hold.Stamp
	// A read asks for a refresh from refreshAt on, or within margin of the stamp's
	// end. Both are random, so clients reload apart.
	refreshAt, margin time.Duration
}

func (t *timing) recent(now time.Duration) bool {
	return now < t.refreshAt && now < t.stamp.Until()-t.margin
}

// value is a result, and when it may be served.
type value[V any] struct {
	timing
	Result[V]
	// The value is past its TTL from staleAt, and is not served from expires.
	staleAt, expires time.Duration
	nextRefreshAt    atomic.Int64
}

func (e *entry[V]) servable(now time.Duration) *value[V] {
	if v := e.served.Load(); v != nil && now < min(v.stamp.Until(), v.expires) {
		return v
	}
	return nil
}

// newValue times a load's result. Its age counts from the start of the load.
func (s *Store[V]) newValue(load *Load[V], now time.Duration) *value[V] {
	v := &value[V]{Result: *load.Result, timing: timing{stamp: load.hold.Stamp(load.Started)}}
	ttl, stale, between := s.config.TTL, s.config.ServeStale, s.config.Clock.Between
	if v.NotFound {
		ttl, stale = s.config.NotFoundTTL, 0
	}
	// A refresh starts early enough for a load as slow as this one.
	lead := func(life, low, high time.Duration) time.Duration {
		return min(life/2, max(between(low, high), 2*(now-load.Started)))
	}
	life := between(ttl/10*9, ttl)
	v.staleAt = min(load.Started+life, v.Expires)
	v.expires = min(v.staleAt+stale, clock.Forever)
	if v.Life != nil {
		v.expires = min(v.expires, v.Life.Ends)
	}
	v.refreshAt = min(load.Started+life-lead(life, life/10, life/5), v.Refresh, v.staleAt)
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
