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
	"github.com/hotkey/hotkey/client/internal/metrics"
	"github.com/hotkey/hotkey/client/promcollector/internal/collect"
)

// New returns the collector of a client, with the sums of all its caches. To
// register several, tell them apart with prometheus.WrapRegistererWith.
func New(c *client.Client) prometheus.Collector {
	return collect.New(metrics.OfClient(c))
}

// ForCache returns the collector of one cache, with name as its label "cache".
func ForCache[V any](name string, cache *client.Cache[V]) prometheus.Collector {
	return collect.New(metrics.OfCache(name, cache))
}
