// Package metrics shows a node's figures to Prometheus.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/hub"
)

var (
	info    = describe("node_info", "Always 1. Its labels name the node and its cluster.", "hotkey_cluster", "hotkey_node")
	serving = describe("node_serving", "1 if the node is admitted to its cluster and serves, else 0.")
	share   = describe("node_ring_share_ratio", "The part of all keys that this node owns.")
	live    = describe("nodes_live", "Nodes of the roster that this node sees alive, itself included.")
	missing = describe("nodes_missing", "Nodes of the roster that are not alive. While there are any, no client holds a lease.")

	clients  = describe("clients", "SDK clients linked to this node.")
	watchers = describe("watchers", "Open Watch streams.")
	apps     = describe("apps", "Apps with rules, clients, hot keys or recent reports.")

	entries       = describe("report_entries_total", "Entries of reports that this node counted. An entry sums one client's recent reads of one key.")
	invalidations = describe("invalidations_total", "Keys and prefixes invalidated at this node.")
	pushed        = describe("invalidations_pushed_total", "Invalidations that had to be sent on to the clients.")

	tableKeys      = describe("table_keys", "Keys in the window table, with those whose windows have run empty.")
	tableCapacity  = describe("table_capacity_keys", "Keys that the window table has room for.")
	tableEvictions = describe("table_evictions_total", "Keys that lost their counts because the window table was full.")
	hotLimit       = describe("hot_keys_limit", "The most hot keys that one app may have.")

	appHot      = describe("app_hot_keys", "The app's hot keys in the whole cluster.", "app")
	appOwnedHot = describe("app_owned_hot_keys", "The app's hot keys that this node owns.", "app")
	appClients  = describe("app_clients", "The app's SDK clients that are linked to this node.", "app")
	appRules    = describe("app_rules_version", "The version of the app's rules on this node.", "app")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("hotkey_"+name, help, labels, nil)
}

// Node is the source of the figures, which are read at each scrape.
type Node struct {
	Name       string
	MaxHotKeys int
	Hub        *hub.Hub
	Cluster    *cluster.Cluster
}

// Handler serves a node's metrics from a registry of its own, as one process
// may run several nodes.
func Handler(node Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.CollectorFunc(node.collect),
		collectors.NewGoCollector(),
		collectors.NewBuildInfoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (n Node) collect(out chan<- prometheus.Metric) {
	state, stats := n.Cluster.State(), n.Hub.Stats()
	admitted := 0
	if state.Admitted {
		admitted = 1
	}
	out <- gauge(info, 1, n.Cluster.Name(), n.Name)
	out <- gauge(serving, admitted)
	out <- gauge(share, state.View.Share(n.Cluster.ID()))
	out <- gauge(live, len(state.View.Owners))
	out <- gauge(missing, len(state.View.Nodes)-len(state.View.Owners))

	out <- gauge(clients, stats.Clients)
	out <- gauge(watchers, stats.Watchers)
	out <- gauge(apps, len(stats.Apps))
	out <- counter(entries, stats.Entries)
	out <- counter(invalidations, stats.Invalidations)
	out <- counter(pushed, stats.PushedInvalidations)
	out <- gauge(tableKeys, stats.Table.Keys)
	out <- gauge(tableCapacity, stats.Table.Capacity)
	out <- counter(tableEvictions, stats.Table.Evicted)
	out <- gauge(hotLimit, n.MaxHotKeys)

	for _, app := range stats.Apps {
		// A name that was merely reported gets no series: the hub caps the apps
		// at one time, but Prometheus would remember each one that passed through.
		if app.Clients == 0 && app.AllHotKeys == 0 && app.RulesVersion == 0 {
			continue
		}
		out <- gauge(appHot, app.AllHotKeys, app.Name)
		out <- gauge(appOwnedHot, app.OwnHotKeys, app.Name)
		out <- gauge(appClients, app.Clients, app.Name)
		out <- gauge(appRules, app.RulesVersion, app.Name)
	}
}

func gauge[N int | uint64 | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func counter(desc *prometheus.Desc, value uint64) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value))
}
