package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/node/internal/apps"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// A client gives up on an invalidation within 3 s, and should hear why it failed.
	answerWithin = 2600 * time.Millisecond
	// Of one client's invalidations, how many may wait for other clients' tiers.
	maxDeleting          = 1024
	maxInvalidationBytes = 1 << 20
)

var errTooManyDeleting = errors.New("too many of this client's invalidations are waiting for other clients' tiers")

// invalidate does this node's part of a client's invalidation. Any node that tells
// clients sees to the tiers first, or they would copy the old value back.
func (c *conversation) invalidate(request *pb.Invalidation) error {
	invalidation, app := hub.ReadInvalidation(request), c.link.App()
	invalidation.Writer = c.link.Client()
	if err := checkTargets(invalidation.Keys, invalidation.Prefixes); err != nil {
		return err
	}
	if proto.Size(request) > maxInvalidationBytes {
		return fmt.Errorf("an invalidation is larger than %d bytes", maxInvalidationBytes)
	}
	id := request.GetId()
	if request.GetScan() {
		c.inBackground(id, func() {
			tierErr, err := c.scan(request)
			c.answers.give(id, tierErr, err)
		})
		return nil
	}
	switch informed, needed := c.public.Apps.informed(), c.plan(request, invalidation); {
	// A tier inside a client has no lease to bound it, so both nodes see to those.
	case !needed.HasPrivate() && app.LeavesToPartner(invalidation):
		c.answers.give(id, nil, nil)
	case informed && needed.Empty():
		app.Invalidate(invalidation, c.link, func(err error) { c.answers.give(id, nil, err) })
	default:
		c.inBackground(id, func() { c.invalidateTiersFirst(request, invalidation) })
	}
	return nil
}

// inBackground runs the work of an invalidation that waits for other clients' tiers, or refuses it.
func (c *conversation) inBackground(id uint64, work func()) {
	if !c.deleting.TryGo(func() error { work(); return nil }) {
		c.answers.give(id, nil, errTooManyDeleting)
	}
}

func (c *conversation) invalidateTiersFirst(request *pb.Invalidation, invalidation hub.Invalidation) {
	ctx, cancel := context.WithTimeout(c.queue.Context(), answerWithin)
	defer cancel()
	id := request.GetId()
	if err := c.public.Apps.awaitPeers(ctx); err != nil {
		c.answers.give(id, nil, err)
		return
	}
	tierErr := deleteFromTiers(ctx, c.plan(request, invalidation).AfterScan(), request.GetDropped())
	if tierErr != nil && request.GetDropped() {
		c.answers.give(id, tierErr, nil)
		return
	}
	// The sender too may have copied from those tiers meanwhile, or during the scan.
	c.link.App().Invalidate(invalidation, nil, func(err error) { c.answers.give(id, tierErr, err) })
}

// scan has other clients clear their shared stores of some prefixes, and tells nobody else.
func (c *conversation) scan(request *pb.Invalidation) (tierErr, err error) {
	ctx, cancel := context.WithTimeout(c.queue.Context(), confirm.ScanWithin)
	defer cancel()
	starting, cancelWait := context.WithTimeout(ctx, answerWithin)
	defer cancelWait()
	if err := c.public.Apps.awaitPeers(starting); err != nil {
		return nil, err
	}
	return c.tiers.Scan(ctx, c.plan(request, hub.ReadInvalidation(request))), nil
}

func (c *conversation) plan(request *pb.Invalidation, invalidation hub.Invalidation) apps.Plan {
	plan := c.tiers.Plan(apps.Write{Keys: invalidation.Keys, Prefixes: invalidation.Prefixes, AddsRows: request.GetAddsRows()})
	if request.GetRepeat() {
		return plan.ForRepeat()
	}
	return plan
}
