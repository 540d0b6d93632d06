package fleet

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// relinkGrace is how long writers wait for a lost link, which is often back by then.
const relinkGrace = 250 * time.Millisecond

var errLinkLost = errors.New("the link to a node was lost")

// Reachable reports whether enough nodes are linked to confirm an invalidation.
func (f *Fleet) Reachable() bool {
	routes := f.config.Router.Routes()
	return len(routes.Links) >= confirm.Needed(routes.View)
}

// Invalidate is the writes.Cluster method.
func (f *Fleet) Invalidate(ctx context.Context, deadline time.Time, batch writes.Batch, droppedBefore bool) (dropped bool, err error) {
	if f.ctx.Err() != nil {
		return false, context.Cause(f.ctx)
	}
	// No client keeps a key that cannot be counted, in memory or in a tier.
	tooLong := func(key string) bool { return len(key) > detector.MaxKeyLen }
	keys, prefixes := slices.DeleteFunc(batch.Keys, tooLong), slices.DeleteFunc(batch.Prefixes, tooLong)
	nodes := confirmers{f, batch.AddsRows, droppedBefore, batch.Repeat}
	var unscanned error
	if len(prefixes) > 0 {
		if err := confirm.Scan(ctx, deadline, nodes, prefixes); err != nil {
			unscanned = confirm.TierError("clear other clients' tiers: " + err.Error())
		}
	}
	if unscanned != nil && droppedBefore { // to drop them again would only keep clients from caching
		prefixes = nil
	}
	err = cmp.Or(confirm.Run(ctx, deadline, nodes, keys, prefixes), unscanned)
	_, dropped = errors.AsType[confirm.TierError](err)
	return dropped, err
}

// confirmers is the linked nodes, for one invalidation.
type confirmers struct {
	*Fleet
	addsRows, dropped, repeat bool
}

func (c confirmers) Reach() (view *lease.View, ids []string, hopeful bool) {
	routes, now := c.config.Router.Routes(), c.config.Router.clock.Now()
	var overdue []string
	ids = make([]string, 0, len(routes.Links))
	first := rand.IntN(max(1, len(routes.Links)))
	for i := range routes.Links {
		if link := routes.Links[(first+i)%len(routes.Links)]; link.outcomes.overdue(now) {
			overdue = append(overdue, link.ID)
		} else {
			ids = append(ids, link.ID)
		}
	}
	return routes.View, append(ids, overdue...), c.ctx.Err() == nil && (routes.lastLoss > 0 && now-routes.lastLoss < relinkGrace || c.starting(now))
}

// starting reports whether a new client may yet make its first links.
func (f *Fleet) starting(now time.Duration) bool {
	if now > lease.ConfirmWithin || signal.Closed(f.config.Router.EverReady()) {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.problem == nil
}

func (c confirmers) Send(_ context.Context, id string, request *pb.Invalidation, reply confirm.Reply) {
	link := c.config.Router.Routes().link(id)
	if link == nil {
		reply.Give(errLinkLost)
		return
	}
	request.AddsRows, request.Dropped, request.Repeat = c.addsRows, c.dropped, c.repeat
	request.Counted = true // a client reports its own writes, since it alone can tell that one was also observed
	link.Invalidate(request, reply)
}
