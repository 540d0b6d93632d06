package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/promcollector"
	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/figures"
)

// serveProxyHTTP serves metrics and probes, which name no key and no server, until stop is called.
// The proxy is ready until ctx ends, whatever is down: a pod that left its Service for want of
// Redis or of the cluster would make that fault worse.
func serveProxyHTTP(ctx context.Context, address string, sdk *client.Client, proxy *redisproxy.Proxy, logger *slog.Logger) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		figures.Collector("hotkey_proxy_", nil, func() []figures.Figure { return proxyFigures(proxy.Stats()) }),
		promcollector.New(sdk),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ctx.Err() != nil {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	logger.Info("serving metrics and probes", "http", listener.Addr())
	return func() {
		server.Close()
		serving.Wait()
	}, nil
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
