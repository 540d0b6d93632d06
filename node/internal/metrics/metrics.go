// Package metrics shows a node's figures to Prometheus.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/figures"
	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/history"
	"github.com/hotkey/hotkey/node/internal/hub"
)

// Node is the source of the figures, which are read at each scrape.
type Node struct {
	Name       string
	MaxHotKeys int
	Hub        *hub.Hub
	Cluster    *cluster.Cluster
	History    *history.History
}

// Handler serves a node's metrics from a registry of its own, as one process
// may run several nodes.
func Handler(node Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		figures.Collector("hotkey_", nil, node.membership),
		figures.Collector("hotkey_", nil, node.work),
		figures.Collector("hotkey_history_", nil, node.history),
		collectors.NewGoCollector(),
		collectors.NewBuildInfoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (n Node) membership() []figures.Figure {
	state := n.Cluster.State()
	return []figures.Figure{
		// Plain "cluster" and "node" would clash with the labels that Kubernetes set-ups add.
		figures.Of("node_info", 1, "Always 1. Its labels name the node and its cluster.").With("hotkey_cluster", n.Cluster.Name()).With("hotkey_node", n.Name),
		figures.Flag("node_serving", state.Serving, "Whether the node is admitted to its cluster, and serves."),
		figures.Flag("node_storing", state.Storing, "Whether the node can write to its data directory."),
		figures.Flag("node_voting", state.Voting, "Whether the node has a vote on changes of rules and pins."),
		figures.Of("node_ring_share_ratio", state.View.Share(n.Cluster.ID()), "The part of all keys that this node owns."),
		figures.Of("nodes_live", len(state.Live), "Nodes of the roster that this node sees alive, itself included."),
		figures.Of("nodes_missing", len(state.Missing), "Nodes of the roster that are not alive. With two or more, no client holds a lease."),
	}
}

func (n Node) work() []figures.Figure {
	s := n.Hub.Stats()
	all := []figures.Figure{
		figures.Of("clients", s.Clients, "SDK clients linked to this node."),
		figures.Of("watchers", s.Watchers, "Open Watch streams."),
		figures.Of("apps", len(s.Apps), "Apps with rules, clients, hot keys or recent reports."),
		figures.Of("report_entries_total", s.Entries, "Entries of reports counted. An entry sums one client's recent reads of one key."),
		figures.Of("invalidations_total", s.Invalidations, "Keys and prefixes invalidated at this node."),
		figures.Of("invalidations_pushed_total", s.PushedInvalidations, "Those that had to be sent on to the clients."),
		figures.Of("table_keys", s.Table.Keys, "Keys in the window table, with those whose windows have run empty."),
		figures.Of("table_capacity_keys", s.Table.Capacity, "Keys that the window table has room for."),
		figures.Of("table_evictions_total", s.Table.Evicted, "Keys that lost their counts because the window table was full."),
		figures.Of("hot_keys_limit", n.MaxHotKeys, "The most hot keys that one app may have."),
	}
	for _, app := range s.Apps {
		// A name that was merely reported gets no series: the hub caps the apps
		// at one time, but Prometheus would remember each one that passed through.
		if app.Clients == 0 && app.AllHotKeys == 0 && app.RulesVersion == 0 && app.Episodes.Running == 0 {
			continue
		}
		all = append(all,
			figures.Of("app_hot_keys", app.AllHotKeys, "The app's hot keys in the whole cluster.").With("app", app.Name),
			figures.Of("app_owned_hot_keys", app.OwnHotKeys, "The app's hot keys that this node owns.").With("app", app.Name),
			figures.Of("app_clients", app.Clients, "The app's SDK clients that are linked to this node.").With("app", app.Name),
			figures.Of("app_rules_version", app.RulesVersion, "The version of the app's rules on this node.").With("app", app.Name),
		)
		for _, figure := range traffic(app) {
			all = append(all, figure.With("app", app.Name))
		}
	}
	return all
}

// traffic covers the keys that this node owns.
func traffic(app hub.AppStats) []figures.Figure {
	e := app.Episodes
	all := []figures.Figure{
		figures.Of("app_reads_total", app.Reads, "The app's reads that this node has counted."),
		figures.Of("app_writes_total", app.Writes, "The app's writes that this node has counted, invalidations among them."),
		figures.Of("app_owned_heavy_keys", e.Heavy, "The app's keys on this node that are heavy by writes or bytes, and not hot."),
		figures.Of("app_episodes_total", e.Started, "The app's episodes that began on this node."),
		figures.Of("app_limit_admitted_total", e.Admitted, "Calls of Allow that the limits of this node's hot keys admitted."),
		figures.Of("app_limit_refused_total", e.Refused, "Calls of Allow that the limits of this node's hot keys refused."),
		figures.Of("app_limited_keys", e.Limited, "The app's keys on this node whose limit is refusing calls."),
	}
	for m := range detector.Measures {
		const help = "The highest ratio of a key's window to its threshold, among this node's keys that have reached it; else 0."
		all = append(all, figures.Of("app_threshold_ratio", e.Excess[m], help).With("measure", m.String()))
	}
	return all
}

func (n Node) history() []figures.Figure {
	s := n.History.Stats()
	return []figures.Figure{
		figures.Flag("failing", s.Failing, "Whether the node is meant to store episodes, and cannot."),
		figures.Of("bytes", uint64(s.Bytes), "The size of the history file."),
		figures.Of("limit_bytes", uint64(s.MaxBytes), "The cap on that size, or 0 if history is switched off."),
		figures.Of("evictions_total", s.Evicted, "Episodes that were dropped before their time, to stay within the cap."),
		figures.Of("lost_total", s.Lost, "Checkpoints of episodes that were dropped because too many were waiting for the disk."),
	}
}
