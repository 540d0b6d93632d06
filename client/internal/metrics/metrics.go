// Package metrics lists what the SDK shows to Prometheus and to OpenTelemetry, and imports neither.
package metrics

import "github.com/hotkey/hotkey/client"

// Group is the metrics of one client, cache or tier.
type Group struct {
	Subject string
	Labels  map[string]string
	// Read returns the same names each time.
	Read func() []Metric
}

// Metric is one sample. It is a counter if its name ends in _total, and else a gauge.
type Metric struct {
	Name, Help string
	Value      float64
	Labels     map[string]string
}

// Of returns a metric.
func Of[N int | int64 | uint64 | float64](name string, value N, help string) Metric {
	return Metric{Name: name, Help: help, Value: float64(value)}
}

// Flag returns a metric that is 1 or 0.
func Flag(name string, set bool, help string) Metric {
	if set {
		return Of(name, 1, help)
	}
	return Of(name, 0, help)
}

// OfClient returns the metrics of a client, with the sums of all its caches.
func OfClient(c *client.Client) Group {
	return Group{Subject: "client", Read: func() []Metric {
		s := c.Stats()
		return append(ofCaches(s),
			Of("links", s.Links, "Nodes that the client is linked to."),
			Flag("leased", s.Leased, "Whether all keys have a lease. Those without one are kept for at most 4 s."),
			Of("unconfirmed_invalidations", s.Unconfirmed, "Invalidations that are being retried."),
			Of("dropped_reports_total", s.DroppedReports, "Reads that could not be reported promptly."),
			Of("invalid_keys_total", s.InvalidKeys, "Reads of keys that are empty or too long."),
		)
	}}
}

// OfCache returns the metrics of one cache.
func OfCache[V any](name string, cache *client.Cache[V]) Group {
	return Group{"cache", map[string]string{"cache": name}, func() []Metric { return ofCaches(cache.Stats()) }}
}

func ofCaches(s client.Stats) []Metric {
	return []Metric{
		Of("hits_total", s.Hits, "Reads served from local memory."),
		Of("misses_total", s.Misses, "All other reads."),
		Of("loads_total", s.Loads, "Keys passed to the loader, for reads, fills and refreshes."),
		Of("load_seconds_total", s.LoadTime.Seconds(), "Time spent in the loader."),
		Of("load_errors_total", s.LoadErrors, "Keys that failed to load. Not found is no failure."),
		Of("hot_keys", s.HotKeys, "Keys that are hot."),
		Of("cached_values", s.Cached, "Keys that have a value in local memory."),
		Of("cached_bytes", s.Bytes, "The weight of those values, as MaxBytes counts it."),
	}
}
