package client

import (
	"sync/atomic"
	"time"
)

// Stats describes a Cache, or all the caches of a Client. Totals count from the start.
type Stats struct {
	// Hits are reads served from local memory. Misses are all other reads.
	Hits, Misses uint64
	// Loads counts the keys passed to Load or LoadMany, for reads, fills and
	// refreshes. LoadTime is the time spent in those functions.
	Loads    uint64
	LoadTime time.Duration
	// LoadErrors counts the keys that failed to load. ErrNotFound is no failure.
	LoadErrors uint64
	// HotKeys is how many keys are hot, and Cached how many have a value now.
	HotKeys, Cached int

	// The rest always describes the whole client.

	// DroppedReports counts the reads that could not be reported promptly.
	DroppedReports uint64
	// InvalidKeys counts the reads of keys that are empty or over MaxKeyLen.
	InvalidKeys uint64
	// Unconfirmed is how many invalidations are being retried.
	Unconfirmed int
	// Links is how many nodes the client is linked to.
	Links int
	// Leased is false while a node is out of reach or the nodes disagree. Each
	// hot key that is read is then reloaded every 3 to 4 s, whatever its TTL.
	Leased bool
}

// HitRatio returns the part of all reads that were hits, or 0 before any read.
func (s Stats) HitRatio() float64 { return float64(s.Hits) / float64(max(1, s.Hits+s.Misses)) }

type cacheCounters struct {
	hits, misses, loadErrors atomic.Uint64
	cached                   atomic.Int64
}

// Stats returns the figures of the client and all its caches.
func (c *Client) Stats() Stats { return c.stats(nil) }

// Stats returns the figures of this cache.
func (c *Cache[V]) Stats() Stats { return c.client.stats(c.handle) }

func (c *Client) stats(only *cacheHandle) Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gather(c.clock.Now())
	stats := Stats{
		DroppedReports: c.reporter.dropped.Load(), InvalidKeys: c.invalidKeys.Load(),
		Unconfirmed: c.writer.Unconfirmed(), Links: len(c.routes.Load().all), Leased: c.lease.Load() != nil,
	}
	for _, h := range c.hotList {
		if only == nil || h.cache == only {
			stats.HotKeys++
		}
	}
	for _, cache := range *c.caches.Load() {
		if only == nil || cache == only {
			stats.Hits += cache.hits.Load()
			stats.Misses += cache.misses.Load()
			loads, loadTime := cache.loadFigures()
			stats.Loads += loads
			stats.LoadErrors += cache.loadErrors.Load()
			stats.LoadTime += loadTime
			stats.Cached += int(cache.cached.Load())
		}
	}
	return stats
}
