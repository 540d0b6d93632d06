// Package tiercollector shows a Redis tier's statistics to Prometheus.
package tiercollector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/figures"
)

// New returns the collector of a tier, with name as its label "tier".
func New[V any](name string, tier *redistier.Tier[V]) prometheus.Collector {
	return figures.Collector("hotkey_tier_", prometheus.Labels{"tier": name}, func() []figures.Figure {
		s := tier.Stats()
		all := []figures.Figure{
			figures.Of("hits_total", s.Hits, "Keys that Redis answered."),
			figures.Of("misses_total", s.Misses, "Keys that Redis lacked."),
			figures.Of("bypassed_total", s.Bypassed, "Keys that Redis was not asked for, or failed on."),
			figures.Of("errors_total", s.Errors, "Round trips to Redis that failed."),
			figures.Of("undecodable_total", s.Undecodable, "Entries that could not be decoded, and were taken for misses."),
			figures.Of("unencodable_total", s.Unencodable, "Values that could not be encoded, and were left out of Redis."),
			figures.Of("queued_loads", s.QueuedLoads, "Loads that wait for their turn at the origin."),
			figures.Of("distrusted_keys", s.Distrusted, "Keys that the latest delete failed for."),
			figures.Flag("clearing", s.Clearing, "Whether the scan for some prefix is under way."),
		}
		for _, state := range []redistier.BreakerState{redistier.BreakerClosed, redistier.BreakerOpen, redistier.BreakerHalfOpen} {
			all = append(all, figures.Flag("breaker_state", s.Breaker == state, "1 for the state of the breaker that is most open.").With("state", string(state)))
		}
		return all
	})
}
