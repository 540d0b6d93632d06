package otelhotkey

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/metrics"
	"github.com/hotkey/hotkey/client/otelhotkey/internal/observe"
)

// ObserveClient reports a client's statistics, with the sums of all its caches, until
// the registration is ended. Attributes tell several clients of one process apart.
func ObserveClient(provider metric.MeterProvider, c *client.Client, attributes ...attribute.KeyValue) (metric.Registration, error) {
	return observe.Register(provider, metrics.OfClient(c), attributes)
}

// ObserveCache does the same for one cache, with name as its attribute "cache".
func ObserveCache[V any](provider metric.MeterProvider, name string, cache *client.Cache[V], attributes ...attribute.KeyValue) (metric.Registration, error) {
	return observe.Register(provider, metrics.OfCache(name, cache), attributes)
}
