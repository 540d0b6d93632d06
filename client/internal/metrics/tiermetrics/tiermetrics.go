// Package tiermetrics lists the metrics of a Redis tier, so that package metrics needs no Redis.
package tiermetrics

import (
	"github.com/hotkey/hotkey/client/internal/metrics"
	"github.com/hotkey/hotkey/client/redistier"
)

// Of returns the metrics of a tier.
func Of[V any](name string, tier *redistier.Tier[V]) metrics.Group {
	return metrics.Group{Subject: "tier", Labels: map[string]string{"tier": name}, Read: func() []metrics.Metric {
		s := tier.Stats()
		all := []metrics.Metric{
			metrics.Of("hits_total", s.Hits, "Keys that Redis answered."),
			metrics.Of("misses_total", s.Misses, "Keys that Redis lacked."),
			metrics.Of("bypassed_total", s.Bypassed, "Keys that Redis was not asked for, or failed on."),
			metrics.Of("errors_total", s.Errors, "Round trips to Redis that failed."),
			metrics.Of("undecodable_total", s.Undecodable, "Entries that could not be decoded, and were taken for misses."),
			metrics.Of("unencodable_total", s.Unencodable, "Values that could not be encoded, and were left out of Redis."),
			metrics.Of("queued_loads", s.QueuedLoads, "Loads that wait for their turn at the origin."),
			metrics.Of("distrusted_keys", s.Distrusted, "Keys that the latest delete failed for."),
			metrics.Flag("clearing", s.Clearing, "Whether the scan for some prefix is under way."),
		}
		for _, state := range []redistier.BreakerState{redistier.BreakerClosed, redistier.BreakerOpen, redistier.BreakerHalfOpen} {
			breaker := metrics.Flag("breaker_state", s.Breaker == state, "1 for the state of the breaker that is most open.")
			breaker.Labels = map[string]string{"state": string(state)}
			all = append(all, breaker)
		}
		return all
	}}
}
