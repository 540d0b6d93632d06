package main

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/promcollector"
	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/figures"
)

// serveProxyHTTP serves metrics and probes, which name no key and no server, until stop is called.
// The proxy is ready until ctx ends, whatever is down: a pod that left its Service for want of
// Redis or of the cluster would make that fault worse.
func serveProxyHTTP(ctx context.Context, address string, sdk *client.Client, proxy *redisproxy.Proxy, logger *slog.Logger) (stop func(), err error) {
	return probes{
		metrics: []prometheus.Collector{
			figures.Collector("hotkey_proxy_", nil, func() []figures.Figure { return proxyFigures(proxy.Stats()) }),
			promcollector.New(sdk),
		},
		ready: func() bool { return ctx.Err() == nil }, notReady: "draining",
	}.serve(address, logger)
}

func proxyFigures(s redisproxy.Stats) []figures.Figure {
	return []figures.Figure{
		figures.Of("clients", s.Clients, "Clients that are connected."),
		figures.Of("connections_total", s.Connections, "Connections that clients have opened."),
		figures.Of("refused_connections_total", s.Refused, "Those turned away: over the limit, by TLS, or for a Redis without a password."),
		figures.Of("servers", s.Servers, "Redis servers and Sentinels that the proxy knows of."),
		figures.Of("servers_down", s.Down, "Those whose latest dial failed."),
		figures.Of("servers_untracked", s.Untracked, "Those in use that cannot tell of changes, so that nothing of theirs is cached."),
		figures.Of("bypasses_total", s.Bypassed, "Times that a client was given a server's own address."),
		figures.Of("commands_total", s.Commands, "Commands from clients."),
		figures.Of("hits_total", s.Hits, "Reads of keys under --cache that were answered from memory."),
		figures.Of("misses_total", s.Misses, "Reads of keys under --cache that Redis answered."),
		figures.Of("unconfirmed_writes_total", s.Unconfirmed, "Replies to writes that went back before the cluster had confirmed their invalidation."),
		figures.Of("cached_keys", s.CachedKeys, "Keys that have replies in memory."),
		figures.Of("cached_bytes", float64(s.CachedBytes), "The weight of those replies, as --memory counts it."),
	}
}
