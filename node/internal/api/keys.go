package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/cluster"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Watch streams the app's hot set from this node's copy of it.
func (p *Public) Watch(request *pb.WatchRequest, stream pb.HotKeyService_WatchServer) error {
	app, _, err := p.open(request.GetApp())
	if err != nil {
		return err
	}
	defer app.Release()
	queue := outbox.New[*pb.WatchResponse](stream.Context())
	defer queue.Close(nil)
	return app.Watch(queue, stream.Send)
}

// ListEvents lists the latest changes that this node has seen.
func (p *Public) ListEvents(_ context.Context, request *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	app, _, err := p.open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	return &pb.ListEventsResponse{Events: app.History()}, nil
}

// ListHotKeys asks every owner, because only they have the counts.
func (p *Public) ListHotKeys(ctx context.Context, request *pb.ListHotKeysRequest) (*pb.ListHotKeysResponse, error) {
	app, state, err := p.open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	all := &pb.ListHotKeysResponse{}
	call := cluster.Call[*pb.ListHotKeysRequest, *pb.ListHotKeysResponse]{Local: p.local.ListHotKeys, Remote: pb.PeerServiceClient.ListHotKeys}
	for answer := range call.All(ctx, p.cluster, state.View.Owners, request) {
		if answer.Err != nil {
			all.Unreachable = append(all.Unreachable, state.View.Node(answer.Node).Name)
		}
		all.Keys = append(all.Keys, answer.Response.GetKeys()...)
		all.WarmKeys = append(all.WarmKeys, answer.Response.GetWarmKeys()...)
	}
	// The copies stand in for silent owners, and for keys that are changing hands.
	all.Keys = hottest(append(all.Keys, app.Copies()...), request.GetLimit())
	all.WarmKeys = hottest(all.WarmKeys, request.GetLimit())
	slices.Sort(all.Unreachable)
	return all, nil
}

func (s *share) ListHotKeys(_ context.Context, request *pb.ListHotKeysRequest) (*pb.ListHotKeysResponse, error) {
	app, err := s.hub.Open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	hot, warm := app.Own()
	return &pb.ListHotKeysResponse{Keys: hottest(hot, request.GetLimit()), WarmKeys: hottest(warm, request.GetLimit())}, nil
}

// hottest sorts keys by count, and keeps the first mention of each up to limit.
func hottest(keys []*pb.KeyCount, limit uint32) []*pb.KeyCount {
	seen := make(map[string]bool, len(keys))
	keys = slices.DeleteFunc(keys, func(k *pb.KeyCount) bool {
		repeated := seen[wire.Key(k)]
		seen[wire.Key(k)] = true
		return repeated
	})
	slices.SortFunc(keys, func(a, b *pb.KeyCount) int {
		return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), cmp.Compare(wire.Key(a), wire.Key(b)))
	})
	if limit > 0 && uint64(len(keys)) > uint64(limit) {
		return keys[:limit]
	}
	return keys
}

// Explain asks the key's owner.
func (p *Public) Explain(ctx context.Context, request *pb.ExplainRequest) (*pb.ExplainResponse, error) {
	state, err := p.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	key, err := wire.CheckedKey(request)
	if err != nil {
		return nil, invalid(err)
	}
	call := cluster.Call[*pb.ExplainRequest, *pb.ExplainResponse]{Local: p.local.Explain, Remote: pb.PeerServiceClient.Explain}
	response, err := call.One(ctx, p.cluster, state.View.Owner(key), request)
	if err != nil {
		return nil, ownerFailed(state, state.View.Owner(key), err)
	}
	return response, nil
}

func (s *share) Explain(_ context.Context, request *pb.ExplainRequest) (*pb.ExplainResponse, error) {
	app, err := s.hub.Open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	return app.Explain(wire.Key(request)), nil
}
