package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/node/internal/apps"
	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// confirm has local copies dropped, with this node acting as the writer.
// It returns how many clients had any.
func (p *Public) confirm(ctx context.Context, app string, keys, prefixes []string) (holders uint32, err error) {
	deadline := time.Now().Add(lease.ConfirmWithin)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	c := &confirmers{Public: p, app: app, holders: map[uint64]bool{}}
	if err := confirm.Run(ctx, deadline, c, keys, prefixes); err != nil {
		return 0, status.Error(codes.Unavailable, "not confirmed: "+status.Convert(err).Message())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return uint32(len(c.holders)), nil
}

// confirmers is the serving nodes, for one app's invalidation.
type confirmers struct {
	*Public
	app string

	mu      sync.Mutex
	holders map[uint64]bool
}

func (c *confirmers) Reach() (*lease.View, []string, bool) {
	view := c.cluster.State().View
	ids := slices.Clone(view.Owners)
	if self := slices.Index(ids, c.cluster.ID()); self > 0 { // it needs no network
		ids[0], ids[self] = ids[self], ids[0]
	}
	return view, ids, false
}

func (c *confirmers) Send(ctx context.Context, id string, request *pb.Invalidation, reply confirm.Reply) {
	go func() {
		call := cluster.Call[*pb.ConfirmRequest, *pb.ConfirmResponse]{Local: c.local.Confirm, Remote: pb.PeerServiceClient.Confirm}
		response, err := call.One(ctx, c.cluster, id, &pb.ConfirmRequest{App: c.app, Invalidation: request, Client: callerName(ctx, "")})
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, client := range response.GetHolders() {
			c.holders[client] = true
		}
		reply.Give(err)
	}()
}

// Confirm is the part of a node that did not take the call. A client may be linked
// to this one alone, and a tier inside a client has no lease to bound it.
func (s peerService) Confirm(ctx context.Context, request *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	var failures []apps.Failure
	if app := s.apps.App(request.GetApp()); app != nil {
		invalidation := hub.ReadInvalidation(request.GetInvalidation())
		if plan := app.Plan(apps.Write{Keys: invalidation.Keys, Prefixes: invalidation.Prefixes}); plan.HasPrivate() {
			failures = plan.DeletePrivate(ctx, lease.AckTimeout)
		}
	}
	response, err := s.share.Confirm(ctx, request)
	return response, cmp.Or(err, apps.Unconfirmed(failures))
}

func (s *share) Confirm(ctx context.Context, request *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	app, err := s.hub.Open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	verdict := make(chan error, 1)
	holders := map[uint64]bool{}
	invalidation := hub.ReadInvalidation(request.GetInvalidation())
	invalidation.Writer, invalidation.Held = episode.Named(request.GetClient()), func(client uint64) { holders[client] = true }
	app.Invalidate(invalidation, nil, func(err error) { verdict <- err })
	select {
	case err := <-verdict:
		return &pb.ConfirmResponse{Holders: slices.Collect(maps.Keys(holders))}, err
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}
