package redisproxy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/front"
	"github.com/hotkey/hotkey/client/redisproxy/internal/topology"
	"github.com/hotkey/hotkey/internal/clock"
)

// lifetimes say when a server that has no client, and that no reply names, loses its port.
type lifetimes struct {
	// crowded applies when another server needs the port.
	crowded time.Duration
	// dead applies if it is down. It is long, since a library may remember a port through an outage.
	dead time.Duration
}

var usualLifetimes = lifetimes{crowded: time.Minute, dead: time.Hour}

// traffic serves the clients of a directory's servers.
type traffic interface {
	accept(net.Listener, *server)
	rewrite(from *server, command []string, frame []byte) []byte
}

// directory has the servers by their addresses. Its lock comes before a server's.
type directory struct {
	config  Config
	front   *front.Front
	ports   *ports
	traffic traffic
	seeds   []*server

	ctx      context.Context
	cancel   context.CancelFunc
	watchers sync.WaitGroup

	mu      sync.Mutex
	servers map[string]*server
}

func newDirectory(config Config, f *front.Front, ports *ports, traffic traffic) *directory {
	d := &directory{config: config, front: f, ports: ports, traffic: traffic, servers: map[string]*server{}}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	for _, addr := range config.Redis {
		if d.servers[addr] == nil {
			seed := d.add(addr)
			seed.seed, d.seeds = true, append(d.seeds, seed)
		}
	}
	d.watchers.Go(d.forgetTheDead)
	return d
}

func (d *directory) add(addr string) *server {
	ctx, cancel := context.WithCancel(d.ctx)
	s := &server{addr: addr, config: d.config, fell: make(chan struct{}, 1), unwatch: cancel}
	s.engine = newEngine(d.front, d.config, addr, func(command []string, frame []byte) []byte { return d.traffic.rewrite(s, command, frame) })
	s.port = port{ports: d.ports, server: addr, accept: func(listener net.Listener) { d.traffic.accept(listener, s) }}
	d.servers[addr] = s
	d.watchers.Go(func() { s.watch(ctx) })
	return s
}

// publish returns a server's port, and opens one if it is new.
func (d *directory) publish(named topology.Server) (uint16, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.servers[named.Addr]
	if s == nil {
		if d.ctx.Err() != nil {
			return 0, net.ErrClosed
		}
		s = d.add(named.Addr)
	}
	port, err := s.publish(named)
	if errors.Is(err, errNoPort) && slices.ContainsFunc(d.idlestFirst(), func(other *server) bool { return d.remove(other, d.config.lifetimes.crowded) }) {
		port, err = s.publish(named)
	}
	if err != nil {
		d.remove(s, 0)
	}
	return port, err
}

// remove reports whether the server had been idle for that long.
func (d *directory) remove(s *server, idle time.Duration) bool {
	if s.seed || d.servers[s.addr] != s || !s.removeIfIdle(idle) {
		return false
	}
	delete(d.servers, s.addr)
	d.watchers.Go(s.engine.close)
	return true
}

func (d *directory) idlestFirst() []*server {
	idle := map[*server]time.Duration{}
	for _, s := range d.servers {
		idle[s] = s.status().idle
	}
	return slices.SortedFunc(maps.Keys(idle), func(a, b *server) int { return cmp.Compare(idle[b], idle[a]) })
}

func (d *directory) forgetTheDead() {
	for lifetime := d.config.lifetimes.dead; clock.Sleep(d.ctx, lifetime/10); {
		for _, s := range d.all() {
			if s.status().idle < lifetime {
				continue
			}
			if s.probe(d.ctx); s.status().down {
				d.mu.Lock()
				d.remove(s, lifetime)
				d.mu.Unlock()
			}
		}
	}
}

func (d *directory) knows(addr string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.servers[addr] != nil
}

func (d *directory) all() []*server {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.idlestFirst()
}

// entrances returns the servers that can stand behind the listening address, best first:
// the seeds, and then any other member of their Cluster or any other Sentinel.
func (d *directory) entrances() []*server {
	candidates := slices.Clone(d.seeds)
	for _, s := range slices.Backward(d.all()) {
		if !s.seed && s.status().role != topology.Plain {
			candidates = append(candidates, s)
		}
	}
	// Those that are down have their own watchers, and each could cost the client a whole timeout.
	if up := slices.DeleteFunc(slices.Clone(candidates), func(s *server) bool { return s.status().down }); len(up) > 0 {
		return up
	}
	return d.seeds
}

// close closes all ports. The servers' clients stay.
func (d *directory) close() {
	d.mu.Lock()
	d.cancel()
	for _, s := range d.servers {
		s.closePort()
	}
	d.mu.Unlock()
	d.watchers.Wait()
}
