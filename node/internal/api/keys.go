package api

import (
	"context"
	"fmt"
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
	return app.Watch(queue, stream.SendMsg)
}

// ListEvents lists the latest changes that this node has seen.
func (p *Public) ListEvents(_ context.Context, request *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	app, _, err := p.open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	return &pb.ListEventsResponse{Events: app.Events()}, nil
}

// ListHotKeys asks every owner, because only they have the counts.
func (p *Public) ListHotKeys(ctx context.Context, request *pb.ListHotKeysRequest) (*pb.ListHotKeysResponse, error) {
	app, state, err := p.open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	if _, known := pb.Measure_name[int32(request.GetBy())]; !known {
		return nil, invalid(fmt.Errorf("by is %d, which is not reads, writes or bytes", request.GetBy()))
	}
	all := &pb.ListHotKeysResponse{}
	call := cluster.Call[*pb.ListHotKeysRequest, *pb.ListHotKeysResponse]{Local: p.local.ListHotKeys, Remote: pb.PeerServiceClient.ListHotKeys}
	for answer := range call.All(ctx, p.cluster, state.View.Owners, request) {
		if answer.Err != nil {
			all.Unreachable = append(all.Unreachable, state.View.Node(answer.Node).Name)
		}
		all.Keys = append(all.Keys, answer.Response.GetKeys()...)
		all.WarmKeys = append(all.WarmKeys, answer.Response.GetWarmKeys()...)
		all.HeavyCount += answer.Response.GetHeavyCount()
	}
	all.Keys, all.WarmKeys = ranked(all.Keys, request), ranked(all.WarmKeys, request)
	listed, full := make(map[string]bool, len(all.GetKeys())), isFull(all.GetKeys(), request)
	for _, k := range all.GetKeys() {
		listed[wire.Key(k)] = true
	}
	// The copies stand in for silent owners, and for keys that are changing hands. With no counts, they come last.
	copies, hot := app.Copies(func(key string) bool { return !full && !listed[key] })
	if all.HotCount = uint32(hot); len(copies) > 0 {
		all.Keys = ranked(append(all.Keys, copies...), request)
	}
	slices.Sort(all.Unreachable)
	return all, nil
}

func (s *share) ListHotKeys(_ context.Context, request *pb.ListHotKeysRequest) (*pb.ListHotKeysResponse, error) {
	app, err := s.hub.Open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	keys, heavy, warm := app.Own()
	if request.GetBy() != pb.Measure_MEASURE_UNSPECIFIED {
		keys = append(keys, heavy...)
		warm = slices.DeleteFunc(warm, func(k *pb.KeyCount) bool { return len(k.GetReached()) > 0 })
	}
	return &pb.ListHotKeysResponse{Keys: ranked(keys, request), WarmKeys: ranked(warm, request), HeavyCount: uint32(len(heavy))}, nil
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
