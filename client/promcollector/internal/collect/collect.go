// Package collect turns the SDK's metrics into Prometheus's.
package collect

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/client/internal/metrics"
	"github.com/hotkey/hotkey/internal/figures"
)

// New returns a collector that reads a group at each scrape.
func New(group metrics.Group) prometheus.Collector {
	return figures.Collector("hotkey_"+group.Subject+"_", group.Labels, func() (all []figures.Figure) {
		for _, m := range group.Read() {
			figure := figures.Of(m.Name, m.Value, m.Help)
			for label, value := range m.Labels {
				figure = figure.With(label, value)
			}
			all = append(all, figure)
		}
		return all
	})
}
