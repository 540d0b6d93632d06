package store

import (
	"time"

	"github.com/hotkey/hotkey/client/internal/tally"
)

// Hit returns the result of a key, if there is one to serve. It counts the read of a hot key.
// That of a cold one is left to the caller, with its ring.Hash and the place for it.
func (s *Store[V]) Hit(key string) (result *Result[V], hash uint64, cold *tally.Unsent) {
	e := s.entries.Get(key)
	if e == nil {
		return nil, 0, nil
	}
	for v := e.served.Load(); v != nil; v = e.served.Load() {
		if now := s.config.Clock.Now(); !v.recent(now) {
			if now >= min(v.stamp.Until(), v.expires) {
				return nil, 0, nil
			}
			s.considerRefresh(e, v, now)
		}
		// The lease vouches for the value only if it has not been discarded since.
		if e.served.Load() != v {
			continue
		}
		if meter := e.meter.Load(); meter != nil {
			meter.Hit(v.Size)
			return &v.Result, 0, nil
		}
		s.figures.coldHits.Inc()
		e.place.Touch()
		return &v.Result, e.hash, &e.unsent
	}
	return nil, 0, nil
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
