package client

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
)

// A full cache drops the least read of this many values.
const evictionSample = 64

// entry is the place of one hot key in a cache.
type entry[V any] struct {
	value atomic.Pointer[value[V]]
	hot   *hotKey
}

// value is the result of one load, and when it may be served.
type value[V any] struct {
	stamp lease.Stamp
	// A read asks for a refresh from refreshAt on, or once the value has gone
	// unproven for recheckAfter. Both are random, so clients reload apart.
	refreshAt, recheckAfter time.Duration
	Result[V]
	expires       time.Duration
	weight        int64
	nextRefreshAt atomic.Int64
}

// hit counts a read and returns the key's value, if there is one to serve.
func (c *Cache[V]) hit(key string) *value[V] {
	e := c.entries.Get(key)
	if e == nil {
		return nil
	}
	for v := e.value.Load(); v != nil; v = e.value.Load() {
		if now := c.client.clock.Now(); now >= v.refreshAt || now-v.stamp.Proven() >= v.recheckAfter {
			if !v.servable(now) {
				return nil
			}
			c.refresh(e, v, now)
		}
		// The lease's proof vouches for the value only if it has not been discarded since.
		if e.value.Load() == v {
			e.hot.hits.Inc()
			return v
		}
	}
	return nil
}

func (v *value[V]) servable(now time.Duration) bool {
	return v != nil && now < v.expires && v.stamp.Fresh(now)
}

// newValue times a result. Its age counts from the start of its load.
func (c *Cache[V]) newValue(f *flight[V], now time.Duration) *value[V] {
	v := &value[V]{Result: f.result, stamp: f.stamp, weight: f.weight}
	ttl, stale := c.config.TTL, c.config.ServeStale
	if v.Err != nil {
		ttl, stale = c.config.NotFoundTTL, 0
	}
	// A refresh starts early enough for a load as slow as this one.
	ahead := func(life, low, high time.Duration) time.Duration {
		return max(life/2, min(clock.Between(low, high), life-2*(now-f.started)))
	}
	life := clock.Between(ttl/10*9, ttl)
	v.expires, v.refreshAt = f.started+life, f.started+ahead(life, life/10*8, life/10*9)
	v.recheckAfter = ahead(lease.Term, lease.Term*3/4, lease.Term*15/16)
	if !v.Expires.IsZero() {
		// A refresh before the tier's entry expires would only copy it again.
		inTier := now + time.Until(v.Expires)
		v.expires, v.refreshAt = min(v.expires, inTier), min(v.refreshAt, inTier)
	}
	if !v.Refresh.IsZero() {
		v.refreshAt = min(v.refreshAt, now+time.Until(v.Refresh))
		v.nextRefreshAt.Store(int64(now + min(refreshPause, max(0, v.refreshAt-now))))
		if f.refresh {
			v.nextRefreshAt.Store(int64(now + refreshPause))
		}
	}
	v.expires += stale
	return v
}

// store sets or, with nil, drops an entry's value, and then restores the caps.
func (c *Cache[V]) store(e *entry[V], v *value[V]) {
	if v != nil && c.config.Weigh != nil && v.weight > c.config.MaxBytes {
		v = nil // it would push out everything else, and still not fit
	}
	if old := e.value.Swap(v); old != nil {
		c.weight -= old.weight
		delete(c.stored, e)
	}
	if v != nil {
		c.weight += v.weight
		c.stored[e] = struct{}{}
		for len(c.stored) > c.config.MaxEntries || c.weight > c.config.MaxBytes {
			c.store(c.coolest(e), nil)
		}
	}
	c.handle.cached.Store(int64(len(c.stored)))
}

func (c *Cache[V]) coolest(newcomer *entry[V]) (victim *entry[V]) {
	sampled := 0
	for e := range c.stored {
		if victim == nil || e.hot.readsPerTick() < victim.hot.readsPerTick() {
			victim = e
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	if _, held := c.stored[newcomer]; held && newcomer.hot.readsPerTick() < victim.hot.readsPerTick() {
		return newcomer
	}
	return victim
}

func (c *Cache[V]) admit(h *hotKey) {
	e := &entry[V]{hot: h}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Both at once, as loads see it: a read of a hot key finds its entry, and a fill finds its key hot.
	c.entries.Set(h.key, e)
	c.client.hot.Set(h.key, h)
	if !c.config.FillOnRead {
		c.fill(e)
	}
}

func (c *Cache[V]) expel(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(key)
	c.entries.Delete(key)
}

func (c *Cache[V]) discard(keys, prefixes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.drop(key)
	}
	for _, prefix := range prefixes {
		for e := range c.stored {
			if strings.HasPrefix(e.hot.key, prefix) {
				c.store(e, nil)
			}
		}
		for key := range c.flights {
			if strings.HasPrefix(key, prefix) {
				delete(c.flights, key)
			}
		}
	}
}

// drop forgets a key's value and its load. The load's readers still get its
// result, because they began before this: a key that is always being written
// starves nobody.
func (c *Cache[V]) drop(key string) {
	delete(c.flights, key)
	if e := c.entries.Get(key); e != nil {
		c.store(e, nil)
	}
}
