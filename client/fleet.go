package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client/internal/link"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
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

// fleet is what a client knows of the nodes. The client's lock guards it.
type fleet struct {
	cluster string // the name first met, which the client stays with
	nodes   map[string]*node
	holder  lease.Holder
	// Why the seeds did not answer, and whether that has been logged.
	problem error

	isReady   bool
	ready     chan struct{} // closed while the client is ready
	everReady chan struct{}
	stranded  chan struct{} // signals that no link is left
}

// node is one node of the roster, linked or not.
type node struct {
	lease.Entry
	stop    context.CancelFunc
	session *session      // nil until a link has shown its view
	since   time.Duration // when it was last linked or lost
	problem error
}

func newFleet() fleet {
	return fleet{nodes: map[string]*node{}, ready: make(chan struct{}), everReady: make(chan struct{}), stranded: make(chan struct{}, 1)}
}

func (f *fleet) setReady(ready bool) {
	switch {
	case ready == f.isReady:
	case ready:
		close(f.ready)
		if !isClosed(f.everReady) {
			close(f.everReady)
		}
	default:
		f.ready = make(chan struct{})
	}
	f.isReady = ready
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// WaitReady waits until the client is linked to all live nodes and has the hot
// set. Nothing else needs that: it is for tests, and for failing fast at start-up.
func (c *Client) WaitReady(ctx context.Context) error {
	c.mu.Lock()
	ready := c.fleet.ready
	c.mu.Unlock()
	select {
	case <-ready:
	case <-c.ctx.Done():
	case <-ctx.Done():
		if !isClosed(ready) {
			return fmt.Errorf("hotkey: not ready: %w: %w", c.whyNotReady(), ctx.Err())
		}
	}
	return context.Cause(c.ctx)
}

func (c *Client) whyNotReady() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	problems := []error{c.fleet.problem}
	for _, n := range c.fleet.nodes {
		if n.session == nil && n.problem != nil {
			problems = append(problems, fmt.Errorf("node %s at %s: %s", n.Name, n.Address, status.Convert(n.problem).Message()))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	return fmt.Errorf("the nodes at %v have not all answered and agreed", c.config.Nodes)
}

func (c *Client) dialer() link.Dialer { return link.Dialer{Caller: c.config.caller()} }

// backOff pauses before another attempt, and reports false if ctx ended.
func (c *Client) backOff(ctx context.Context, failures int) bool {
	longest := max(min(minBackoff<<min(failures, 8), maxBackoff), c.fleetSpread())
	return clock.Sleep(ctx, clock.Between(minBackoff/5, longest))
}

func (c *Client) fleetSpread() time.Duration {
	return time.Duration(c.pace.Load().clients) * backoffPerClient
}

// keepDiscovering asks the seeds whenever no link is left. While there is one,
// its views say where the other nodes are.
func (c *Client) keepDiscovering() {
	for {
		for failures := 0; len(c.routes.Load().all) == 0; failures++ {
			if found := c.discover(); found && !clock.Sleep(c.ctx, maxBackoff) || !c.backOff(c.ctx, failures) {
				return
			}
		}
		if !c.await(c.fleet.stranded) {
			return
		}
		clock.Sleep(c.ctx, clock.Between(maxBackoff/2, maxBackoff)+2*c.fleetSpread()) // the known addresses get the first try
	}
}

// discover asks a few seeds at once, so that a silent one delays nothing.
func (c *Client) discover() bool {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	c.mu.Lock()
	request := &pb.DiscoverRequest{App: c.config.App, Cluster: c.fleet.cluster}
	c.mu.Unlock()
	seeds := slices.Clone(c.config.Nodes)
	rand.Shuffle(len(seeds), func(i, j int) { seeds[i], seeds[j] = seeds[j], seeds[i] })
	seeds = seeds[:min(len(seeds), 3)]

	type answer struct {
		*pb.DiscoverResponse
		err error
	}
	answers := make(chan answer, len(seeds))
	for _, seed := range seeds {
		c.workers.Go(func() {
			response, err := c.dialer().Discover(ctx, seed, request)
			if err != nil {
				err = fmt.Errorf("%s: %s", seed, status.Convert(err).Message())
			}
			answers <- answer{response, err}
		})
	}
	var problem error
	var found *pb.DiscoverResponse
	for i := 0; i < len(seeds) && found == nil; i++ {
		a := <-answers
		found, problem = a.DiscoverResponse, errors.Join(problem, a.err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil || len(c.routes.Load().all) > 0:
	case found != nil:
		c.fleet.cluster = found.GetCluster()
		c.track(wire.DecodeRoster(found.GetNodes()).Active())
	default:
		if c.fleet.problem == nil {
			c.config.Logger.Warn("hotkey: cannot reach the cluster; reads go on without it", "app", c.config.App, "error", problem)
		}
		c.fleet.problem = problem
	}
	return found != nil
}

// track keeps a link going to each of the nodes, and to any that is still linked.
func (c *Client) track(entries []lease.Entry) {
	if c.ctx.Err() != nil {
		return
	}
	wanted := map[string]bool{}
	for _, entry := range entries {
		wanted[entry.ID] = true
		n := c.fleet.nodes[entry.ID]
		if n == nil {
			n = &node{Entry: entry, since: c.clock.Now()}
			c.fleet.nodes[entry.ID] = n
		} else if entry.Generation <= n.Generation {
			continue
		}
		// A new run of the node is worth trying at once.
		if n.Entry = entry; n.session == nil {
			c.relink(n)
		}
	}
	for id, n := range c.fleet.nodes {
		if !wanted[id] && n.session == nil {
			n.stop()
			delete(c.fleet.nodes, id)
		}
	}
}

func (c *Client) relink(n *node) {
	if n.stop != nil {
		n.stop()
	}
	ctx, stop := context.WithCancel(c.ctx)
	n.stop = stop
	starting := !isClosed(c.fleet.everReady)
	c.workers.Go(func() {
		// A running fleet hears of a node all at once, and must not dial it all at once.
		for failures := 0; starting || c.backOff(ctx, failures); failures++ {
			if c.runSession(ctx, n) {
				failures = -1
			}
			starting = false
		}
	})
}
