package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"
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
	answer := func(tierErr, err error) { c.answer(request, tierErr, err) }
	if request.GetScan() {
		if !c.deleting.TryGo(func() error { answer(c.scan(request)); return nil }) {
			answer(nil, errTooManyDeleting)
		}
		return nil
	}
	afterScan := func() apps.Plan { return c.plan(request, invalidation).AfterScan() }
	switch informed, needed := c.public.Apps.informed(), c.plan(request, invalidation); {
	// A tier inside a client has no lease to bound it, so both nodes see to those.
	case !needed.HasPrivate() && app.LeavesToPartner(invalidation):
		answer(nil, nil)
	case informed && needed.Empty():
		app.Invalidate(invalidation, c.link, func(err error) { answer(nil, err) })
	case !c.deleting.TryGo(func() error {
		ctx, cancel := context.WithTimeout(c.queue.Context(), answerWithin)
		defer cancel()
		if err := c.public.Apps.awaitPeers(ctx); err != nil {
			answer(nil, err)
		} else if tierErr := deleteFromTiers(ctx, afterScan(), request.GetDropped()); tierErr != nil && request.GetDropped() {
			answer(tierErr, nil)
		} else { // the sender too may have copied from those tiers meanwhile, or during the scan
			app.Invalidate(invalidation, nil, func(err error) { answer(tierErr, err) })
		}
		return nil
	}):
		answer(nil, errTooManyDeleting)
	}
	return nil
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

func (c *conversation) answer(request *pb.Invalidation, tierErr, err error) {
	outcome := &pb.Outcome{Id: request.GetId()}
	if err != nil {
		outcome.Error = status.Convert(err).Message()
	} else if tierErr != nil {
		outcome.Error, outcome.Dropped = status.Convert(tierErr).Message(), true
	}
	c.queue.Send(&pb.Down{Body: &pb.Down_Outcome{Outcome: outcome}})
}
