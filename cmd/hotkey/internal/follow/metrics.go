package follow

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/internal/figures"
)

// Metrics returns the follower's metrics. They name no key and no table.
func (f *Follower) Metrics() prometheus.Collector {
	return figures.Collector("hotkey_follow_", nil, func() []figures.Figure {
		source := f.source.Stats()
		return []figures.Figure{
			figures.Of("lag_seconds", f.Lag().Seconds(), "The age of the oldest change that caches may not know of."),
			figures.Of("unfollowed_maps", float64(source.Unfollowed), "Maps whose changes do not arrive."),
			figures.Of("invisible_commits", float64(source.Invisible), "Commits that have arrived, and that queries do not see yet."),
			figures.Of("retained_bytes", float64(source.RetainedBytes), "Log that the database keeps for this follower."),
			figures.Of("unconfirmed_invalidations", f.cluster.client.Stats().Unconfirmed, "Keys and prefixes that are being retried."),
			figures.Of("gaps_total", float64(source.Gaps), "Times that the stream was opened, and all maps swept."),
			figures.Of("keys_total", float64(f.cluster.keys.Load()), "Keys sent to the cluster."),
			figures.Of("prefixes_total", float64(f.cluster.prefixes.Load()), "Prefixes sent to the cluster."),
		}
	})
}
