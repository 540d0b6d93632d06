// Package fleet finds a cluster's nodes, keeps a link to each, and hands over
// each link's frames in order.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// The longest pause before another attempt starts at minBackoff, and doubles up
// to maxBackoff. In a large fleet both are longer, to spread the attempts.
const (
	minBackoff       = 50 * time.Millisecond
	maxBackoff       = 1500 * time.Millisecond
	backoffPerClient = 1500 * time.Microsecond
)

// Session takes one link's frames, one at a time, and keeps the Router up to date.
type Session interface {
	Link() *Link
	Apply(*pb.LinkResponse) error
	// End is called once, after the last frame.
	End()
}

// Config configures a Fleet.
type Config struct {
	App, ClientName string
	ClientID        uint64 // tells clients of one name apart
	Seeds           []string
	Caller          credentials.Caller
	Logger          *slog.Logger
	Router          *Router
	// Open returns the session of a new link, which ends with ctx at the latest.
	Open func(ctx context.Context, hello *pb.Hello) Session
}

// Fleet is a client's links to all nodes.
type Fleet struct {
	config   Config
	ctx      context.Context
	workers  sync.WaitGroup
	stranded chan struct{} // signals that no link is left

	mu      sync.Mutex
	cluster string // the name first met, which the client stays with
	nodes   map[string]*node
	tracked *Routes
	problem error // why the seeds did not answer
}

// node is one node of the roster, linked or not.
type node struct {
	lease.Entry
	stop    context.CancelFunc // of all attempts
	restart context.CancelFunc // of the present one, and the pause before it
	linked  bool
	problem error
}

// New returns a fleet that lasts until ctx ends.
func New(ctx context.Context, config Config) *Fleet {
	return &Fleet{config: config, ctx: ctx, nodes: map[string]*node{}, stranded: make(chan struct{}, 1)}
}

// Run links to the nodes, and returns once the fleet and all its links have ended.
func (f *Fleet) Run() {
	f.keepDiscovering()
	f.workers.Wait()
}

// WaitReady waits until the routes are ready or the fleet has ended. If ctx ends
// first, it says what is in the way.
func (f *Fleet) WaitReady(ctx context.Context) error {
	ready := f.config.Router.Ready()
	select {
	case <-ready:
	case <-f.ctx.Done():
	case <-ctx.Done():
		if !signal.Closed(ready) {
			return fmt.Errorf("%w: %w", f.whyNotReady(), ctx.Err())
		}
	}
	return nil
}

func (f *Fleet) whyNotReady() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	problems := []error{f.problem}
	for _, n := range f.nodes {
		if !n.linked && n.problem != nil {
			problems = append(problems, fmt.Errorf("node %s at %s: %s", n.Name, n.Address, status.Convert(n.problem).Message()))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	return fmt.Errorf("the nodes at %v have not all answered and agreed", f.config.Seeds)
}

// backOff pauses before another attempt, and reports false if ctx ended.
func (f *Fleet) backOff(ctx context.Context, failures int) bool {
	longest := max(min(minBackoff<<min(failures, 8), maxBackoff), f.spread())
	return clock.Sleep(ctx, clock.Between(minBackoff/5, longest))
}

func (f *Fleet) spread() time.Duration {
	return time.Duration(f.config.Router.Routes().Pace.Clients) * backoffPerClient
}

// follow acts on a change of routes.
func (f *Fleet) follow() {
	routes := f.config.Router.Routes()
	if routes == f.tracked {
		return
	}
	if f.tracked = routes; len(routes.Roster) > 0 {
		f.track(routes.Roster)
	}
	if len(routes.Links) == 0 {
		signal.Send(f.stranded)
	} else if f.problem != nil {
		f.problem = nil
		f.config.Logger.Info("hotkey: reached the cluster", "app", f.config.App)
	}
}

// track keeps a link going to each of the nodes, and to any that is still linked.
func (f *Fleet) track(entries []lease.Entry) {
	wanted := map[string]bool{}
	for _, entry := range entries {
		wanted[entry.ID] = true
		switch n := f.nodes[entry.ID]; {
		case n == nil:
			ctx, stop := context.WithCancel(f.ctx)
			n = &node{Entry: entry, stop: stop, restart: func() {}}
			f.nodes[entry.ID] = n
			f.workers.Go(func() { f.keepLinking(ctx, n) })
		case entry.Generation > n.Generation:
			if n.Entry = entry; !n.linked { // a new run of the node is worth trying at once
				n.restart()
			}
		}
	}
	for id, n := range f.nodes {
		if !wanted[id] && !n.linked {
			n.stop()
			delete(f.nodes, id)
		}
	}
}

func (f *Fleet) keepLinking(ctx context.Context, n *node) {
	// A running fleet hears of a node all at once, and must not dial it all at once.
	starting := !signal.Closed(f.config.Router.EverReady())
	for failures := 0; ctx.Err() == nil; failures++ {
		attempt, restart := context.WithCancel(ctx)
		f.mu.Lock()
		n.restart = restart
		f.mu.Unlock()
		if (starting || f.backOff(attempt, failures)) && f.link(attempt, n) || attempt.Err() != nil {
			failures = -1
		}
		restart()
		starting = false
	}
}

// link runs one link to its end, and reports whether it ever worked.
func (f *Fleet) link(ctx context.Context, n *node) (worked bool) {
	f.mu.Lock()
	hello := &pb.Hello{App: f.config.App, Cluster: f.cluster, NodeId: n.ID, ClientName: f.config.ClientName, ClientId: f.config.ClientID, Protocol: wire.Protocol}
	address := n.Address
	f.mu.Unlock()

	session := f.config.Open(ctx, hello)
	var followed *Routes
	err := session.Link().run(f.config.Caller, address, func(frame *pb.LinkResponse) error {
		if err := session.Apply(frame); err != nil {
			return err
		}
		if routes := f.config.Router.Routes(); routes != followed {
			followed, worked = routes, worked || routes.link(hello.GetNodeId()) != nil
			f.mu.Lock()
			defer f.mu.Unlock()
			n.linked = true
			f.follow()
		}
		return nil
	})
	session.End()

	f.mu.Lock()
	defer f.mu.Unlock()
	if n.linked = false; ctx.Err() == nil {
		n.problem = err
	}
	f.tracked = nil // the node may have been kept only for its link
	f.follow()
	return worked
}
