package store

import (
	"time"

	"github.com/hotkey/hotkey/client/internal/tally"
)

// Hit returns the result of the key with that ring.Hash, if there is one to serve.
// It counts the read of a hot key. That of a cold one is left to the caller, with the place for it.
func (s *Store[V]) Hit(hash uint64, key string) (result *Result[V], cold *tally.Unsent) {
	e := s.entries.Find(hash, key)
	if e == nil {
		return nil, nil
	}
	for v := e.served.Load(); v != nil; v = e.served.Load() {
		if now, until := s.config.Clock.Now(), v.stamp.Until(); now >= v.refreshAt || now >= until-v.margin {
			if now >= min(until, v.expires) {
				return nil, nil
			}
			s.considerRefresh(e, v, now)
		}
		// The lease vouches for the value only if it has not been discarded since.
		if e.served.Load() != v {
			continue
		}
		if meter := e.meter.Load(); meter != nil {
			meter.Hit(v.Size)
			return &v.Result, nil
		}
		s.figures.coldHits.Inc()
		e.place.Touch()
		return &v.Result, &e.unsent
	}
	return nil, nil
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
