package follow

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves the follower's probes and metrics. They name no key and no table.
func (f *Follower) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if f.Ready() {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "not up to date", http.StatusServiceUnavailable)
		}
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(f.metrics(), promhttp.HandlerOpts{}))
	return mux
}

func (f *Follower) metrics() *prometheus.Registry {
	const prefix = "hotkey_follow_"
	gauge := func(name, help string, read func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(read()) })
	}
	counter := func(name, help string, read func() int64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help}, func() float64 { return float64(read()) })
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: prefix + "lag_seconds", Help: "The age of the oldest change that caches may not know of."},
			func() float64 { return f.Lag().Seconds() }),
		gauge("unfollowed_maps", "Maps whose changes do not arrive.", func() int64 { return f.source.Stats().Unfollowed }),
		gauge("invisible_commits", "Commits that have arrived, and that queries do not see yet.", func() int64 { return f.source.Stats().Invisible }),
		gauge("retained_bytes", "Log that the database keeps for this follower.", func() int64 { return f.source.Stats().RetainedBytes }),
		gauge("unconfirmed_invalidations", "Keys and prefixes that are being retried.", func() int64 { return int64(f.cluster.client.Stats().Unconfirmed) }),
		counter("gaps_total", "Times that the stream was opened, and all maps swept.", func() int64 { return f.source.Stats().Gaps }),
		counter("keys_total", "Keys sent to the cluster.", f.cluster.keys.Load),
		counter("prefixes_total", "Prefixes sent to the cluster.", f.cluster.prefixes.Load),
	)
	return registry
}
