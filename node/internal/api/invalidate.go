package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/apps"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// keysWithin is how long tiers may take to delete an RPC's keys, unless its deadline is sooner.
	keysWithin = 5 * time.Second
	// dropWithin lets a node outwait a client that does not answer.
	dropWithin = lease.AckTimeout + 200*time.Millisecond
)

// Invalidate serves writers that have no SDK.
func (p *Public) Invalidate(ctx context.Context, request *pb.InvalidateRequest) (*pb.InvalidateResponse, error) {
	if _, err := p.serving(request.GetApp()); err != nil {
		return nil, err
	}
	keys, prefixes := targets(request)
	if err := checkTargets(keys, prefixes); err != nil {
		return nil, err
	}
	limit := keysWithin
	if len(prefixes) > 0 {
		limit = confirm.ScanWithin
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	app, err := p.Apps.find(ctx, request.GetApp())
	if err != nil {
		return nil, err
	}
	undone := deleteFromTiers(ctx, app.Plan(apps.Write{Keys: keys, Prefixes: prefixes, RedisDeleted: request.GetTierDeleted()}), false)
	// A caller that has given up on a scan still wants the old copies gone.
	holders, err := p.confirm(context.WithoutCancel(ctx), request.GetApp(), keys, prefixes)
	return &pb.InvalidateResponse{Holders: holders}, cmp.Or(err, undone)
}

// deleteFromTiers comes before local copies are dropped, or clients would copy
// the old values back. It leaves some of ctx's time for that. A retry that fails
// at a shared store again goes no further.
func deleteFromTiers(ctx context.Context, plan apps.Plan, retry bool) error {
	if plan.Empty() {
		return nil
	}
	deadline, _ := ctx.Deadline()
	deadline = deadline.Add(-min(dropWithin, time.Until(deadline)/2))
	failures := plan.DeleteShared(ctx, time.Until(deadline)*4/5)
	if len(failures) == 0 || !retry {
		failures = append(failures, plan.DeletePrivate(ctx, time.Until(deadline))...)
	}
	return apps.Unconfirmed(failures)
}

func targets(request *pb.InvalidateRequest) (keys, prefixes []string) {
	return joinTwins(request.GetKeys(), request.GetKeysBytes()), joinTwins(request.GetPrefixes(), request.GetPrefixesBytes())
}

func checkTargets(keys, prefixes []string) error {
	err := wire.CheckKeys(keys)
	switch {
	case len(keys)+len(prefixes) == 0:
		err = errors.New("there is no key or prefix to invalidate")
	case len(prefixes) > wire.MaxPrefixes:
		err = fmt.Errorf("there are %d prefixes; the limit is %d", len(prefixes), wire.MaxPrefixes)
	case slices.ContainsFunc(prefixes, func(prefix string) bool { return len(prefix) > detector.MaxKeyLen }):
		err = fmt.Errorf("a prefix is longer than %d bytes", detector.MaxKeyLen)
	}
	if err != nil {
		return invalid(err)
	}
	return nil
}
