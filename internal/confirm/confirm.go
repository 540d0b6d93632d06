package confirm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// A node answers within lease.AckTimeout. After that a spare one stands in.
	nodeTimeout = lease.AckTimeout + 300*time.Millisecond
	pause       = 5 * time.Millisecond
)

var errNoLink = errors.New("no node is linked")

// Nodes is a writer's way to the cluster.
type Nodes interface {
	// Reach returns the view, and the nodes that can be asked, best first.
	// hopeful says that more are worth waiting for.
	Reach() (view *lease.View, ids []string, hopeful bool)
	// Send starts a request, and does not wait for its answer.
	Send(ctx context.Context, id string, request *pb.Invalidation, reply Reply)
}

// Run tries other nodes until all keys and prefixes are confirmed, too few nodes are left, ctx
// ends, or the deadline passes. That is no part of ctx because a context for each write is dear.
func Run(ctx context.Context, deadline time.Time, nodes Nodes, keys, prefixes []string) error {
	r := run{nodes: nodes, clock: clock.New(), keys: keys, prefixes: prefixes}
	r.deadline = r.clock.At(deadline)
	for len(r.keys)+len(r.prefixes) > 0 {
		view, reach, hopeful := nodes.Reach()
		reach = slices.DeleteFunc(reach, func(id string) bool { return slices.Contains(r.failed, id) })
		switch spare := len(reach) - Needed(view); {
		case spare >= 0:
			if r.round(ctx, view, reach, spare > 0); r.err != nil && r.ended(ctx) != nil {
				return r.err
			}
		case hopeful:
			r.failed = nil
			if clock.Sleep(ctx, pause); r.ended(ctx) != nil {
				return fmt.Errorf("%w: %w", cmp.Or(r.err, errNoLink), r.ended(ctx))
			}
		default:
			if len(reach) > 0 { // one node confirms nothing, but it can still tell its clients
				if r.round(ctx, view, reach, false); r.err == nil {
					return r.tierErr
				}
			}
			return cmp.Or(r.err, errNoLink)
		}
	}
	return r.tierErr
}

// run is the progress of one invalidation.
type run struct {
	nodes          Nodes
	clock          clock.Clock
	deadline       time.Duration
	keys, prefixes []string // still to confirm
	failed         []string // nodes not to ask again
	sent           bool     // so a node may have counted the keys as writes
	err, tierErr   error
}

// ended returns why no time is left, or nil.
func (r *run) ended(ctx context.Context) error {
	if ctx.Err() == nil && r.clock.Now() >= r.deadline {
		return ErrTooSlow
	}
	return context.Cause(ctx)
}

func (r *run) round(ctx context.Context, view *lease.View, reach []string, spare bool) {
	timeout := lease.ConfirmWithin
	if spare {
		timeout = nodeTimeout
	}
	now := r.clock.Now()
	attempts, requests := Plan(now, view, reach, r.keys, r.prefixes), 0
	for _, attempt := range attempts {
		requests += len(attempt.Nodes)
	}
	next := Reply{to: expect(requests)}
	for _, attempt := range attempts {
		for nth, id := range attempt.Nodes {
			request := attempt.Request(nth)
			request.Counted = r.sent
			r.nodes.Send(ctx, id, request, next)
			next.nth++
		}
	}
	r.keys, r.prefixes, r.err, r.sent = nil, nil, nil, true
	rest := next.to.wait(ctx, min(timeout, r.deadline-now))
	for _, attempt := range attempts {
		answers := rest[:len(attempt.Nodes)]
		rest = rest[len(answers):]
		for nth, id := range attempt.Nodes {
			if failed(answers[nth]) {
				r.failed = append(r.failed, id)
			}
		}
		if err := attempt.Judge(r.clock.Now(), answers); failed(err) {
			r.err, r.keys, r.prefixes = err, append(r.keys, attempt.Keys...), append(r.prefixes, attempt.Prefixes...)
		} else if err != nil {
			r.tierErr = err
		}
	}
}
