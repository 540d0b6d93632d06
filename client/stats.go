package client

import (
	"strings"
	"time"

	"github.com/hotkey/hotkey/client/internal/core"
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
	// HotKeys is how many keys are hot, and Cached how many keys have a value now.
	HotKeys, Cached int
	// Bytes is the weight of those values, as MaxBytes counts it.
	Bytes int64

	// The rest always describes the whole client.

	// DroppedReports counts the reads that could not be reported promptly.
	DroppedReports uint64
	// InvalidKeys counts the reads of keys that are empty or over MaxKeyLen.
	InvalidKeys uint64
	// Unconfirmed is how many invalidations are being retried.
	Unconfirmed int
	// Links is how many nodes the client is linked to.
	Links int
	// Leased is false while some keys have no lease: their owner is out of reach
	// and has no heir yet, or two nodes are. Those keys are then kept for 4 s at most.
	Leased bool
}

// HitRatio returns the part of all reads that were hits, or 0 before any read.
func (s Stats) HitRatio() float64 { return float64(s.Hits) / float64(max(1, s.Hits+s.Misses)) }

// Stats returns the figures of the client and all its caches.
func (c *Client) Stats() Stats { return c.stats("", c.core.Caches.Figures) }

// Stats returns the figures of this cache.
func (c *Cache[V]) Stats() Stats { return c.client.stats(c.config.Prefix, c.figures) }

func (c *Client) stats(prefix string, figures func() core.Figures) Stats {
	c.reads.Gather() // hot keys count their own hits
	f := figures()
	stats := Stats{
		Hits: f.Hits, Misses: f.Misses, Loads: f.Loads, LoadTime: f.LoadTime, LoadErrors: f.LoadErrors, Cached: f.Cached, Bytes: f.Bytes,
		DroppedReports: c.reads.Dropped(), InvalidKeys: c.reads.Invalid(), Unconfirmed: c.writer.Unconfirmed(),
		Links: len(c.core.Router.Routes().Links), Leased: c.core.Holds.Whole(),
	}
	for key := range c.core.Hot.All() {
		if strings.HasPrefix(key.Name(), prefix) {
			stats.HotKeys++
		}
	}
	return stats
}

func (c *Cache[V]) figures() core.Figures {
	return core.Figures{Figures: c.store.Figures(), Misses: c.misses.Total(), Loads: c.origin.loads.Load(), LoadTime: time.Duration(c.origin.loadTime.Load())}
}
