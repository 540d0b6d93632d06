// Package redisproxy is `hotkey proxy`: a socket that any Redis client can use in place of
// its Redis. It counts reads, serves some from memory, and passes all else on.
//
// Clients of a Cluster or of Sentinels keep their own logic. The proxy opens a port for
// each server, and gives those out in place of the servers' addresses.
package redisproxy

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/front"
)

// Proxy is a running proxy.
type Proxy struct {
	config  Config
	front   *front.Front
	entry   net.Listener
	gate    *gate
	guard   guard
	servers *directory

	// Once draining ends, a connection closes when it is idle. Once serving ends, it closes at once.
	draining, serving context.Context
	drain, abort      context.CancelFunc

	bypassed   atomic.Uint64
	complaints rate.Sometimes
}

// Start starts a proxy that reports through a client. Neither Redis nor the cluster has to be up.
func Start(c *client.Client, config Config) (*Proxy, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("hotkey: %w", err)
	}
	f, err := front.New(c, front.Config{Prefixes: config.Prefixes, Keep: config.Keep, MaxBytes: config.MaxBytes, MaxAge: config.MaxAge})
	if err != nil {
		return nil, err
	}
	entry, err := listen(config.Listen)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("hotkey: %w", err)
	}
	p := &Proxy{config: config, front: f, entry: entry, guard: newGuard(config, entry.Addr()), complaints: rate.Sometimes{Interval: complaintInterval}}
	p.serving, p.abort = context.WithCancel(context.Background())
	p.draining, p.drain = context.WithCancel(p.serving)
	p.gate = newGate(p.serving, config)
	p.servers = newDirectory(config, f, newPorts(config, entry.Addr()), p)
	if err := p.inspect(); err != nil {
		p.abort()
		_ = p.Shutdown(p.serving)
		return nil, fmt.Errorf("hotkey: %w", err)
	}
	if isExposed(entry.Addr()) && config.hasRedisTLS() && !config.hasListenTLS() {
		config.Logger.Warn("Redis uses TLS, but clients reach the proxy over the network without it; add --listen-tls-cert")
	}
	p.gate.open(entry, p.enter)
	config.Logger.Info("proxy is listening", "address", p.Addr(), "redis", config.Redis, "cache", config.Prefixes)
	return p, nil
}

// Addr returns the address that clients are given: HOST:PORT, or the path of a socket.
func (p *Proxy) Addr() string { return p.entry.Addr().String() }

// Shutdown takes no more clients, and closes each connection once it has had all its replies and is
// in no transaction. When ctx ends it closes the rest, and returns ctx's error if there were any.
func (p *Proxy) Shutdown(ctx context.Context) (err error) {
	p.entry.Close()
	p.servers.close()
	p.drain()
	cut := make(chan bool, 1)
	stop := context.AfterFunc(ctx, func() {
		cut <- p.gate.clients.Load() > 0
		p.abort()
	})
	p.gate.running.Wait()
	if !stop() && <-cut {
		err = ctx.Err()
	}
	p.abort()
	p.front.Close()
	return err
}
