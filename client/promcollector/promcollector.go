// Package promcollector shows the SDK's statistics to Prometheus. They are read
// at each scrape, so that collecting adds nothing to a read.
//
//	prometheus.MustRegister(promcollector.New(c))
//
// The collector of a Redis tier is in tiercollector, so that this package needs no Redis.
package promcollector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/figures"
)

// New returns the collector of a client, with the sums of all its caches. To
// register several, tell them apart with prometheus.WrapRegistererWith.
func New(c *client.Client) prometheus.Collector {
	return figures.Collector("hotkey_client_", nil, func() []figures.Figure {
		s := c.Stats()
		return append(cacheFigures(s),
			figures.Of("links", s.Links, "Nodes that the client is linked to."),
			figures.Flag("leased", s.Leased, "Whether all keys have a lease. Those without one are kept for at most 4 s."),
			figures.Of("unconfirmed_invalidations", s.Unconfirmed, "Invalidations that are being retried."),
			figures.Of("dropped_reports_total", s.DroppedReports, "Reads that could not be reported promptly."),
			figures.Of("invalid_keys_total", s.InvalidKeys, "Reads of keys that are empty or too long."),
		)
	})
}

// ForCache returns the collector of one cache, with name as its label "cache".
func ForCache[V any](name string, cache *client.Cache[V]) prometheus.Collector {
	return figures.Collector("hotkey_cache_", prometheus.Labels{"cache": name}, func() []figures.Figure { return cacheFigures(cache.Stats()) })
}

func cacheFigures(s client.Stats) []figures.Figure {
	return []figures.Figure{
		figures.Of("hits_total", s.Hits, "Reads served from local memory."),
		figures.Of("misses_total", s.Misses, "All other reads."),
		figures.Of("loads_total", s.Loads, "Keys passed to the loader, for reads, fills and refreshes."),
		figures.Of("load_seconds_total", s.LoadTime.Seconds(), "Time spent in the loader."),
		figures.Of("load_errors_total", s.LoadErrors, "Keys that failed to load. Not found is no failure."),
		figures.Of("hot_keys", s.HotKeys, "Keys that are hot."),
		figures.Of("cached_values", s.Cached, "Keys that have a value in local memory."),
		figures.Of("cached_bytes", float64(s.Bytes), "The weight of those values, as MaxBytes counts it."),
	}
}
