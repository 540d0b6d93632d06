// Package tiercollector shows a Redis tier's statistics to Prometheus.
package tiercollector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/client/internal/metrics/tiermetrics"
	"github.com/hotkey/hotkey/client/promcollector/internal/collect"
	"github.com/hotkey/hotkey/client/redistier"
)

// New returns the collector of a tier, with name as its label "tier".
func New[V any](name string, tier *redistier.Tier[V]) prometheus.Collector {
	return collect.New(tiermetrics.Of(name, tier))
}
