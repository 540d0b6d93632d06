package api

import (
	"context"

	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/history"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// share is PeerService: this node's own part of each answer. The methods that
// mirror a public one stand beside it.
type share struct {
	pb.UnimplementedPeerServiceServer
	hub     *hub.Hub
	cluster *cluster.Cluster
	history *history.History
}

func (s *share) Follow(request *pb.FollowRequest, stream pb.PeerService_FollowServer) error {
	return s.cluster.Follow(request, stream)
}

func (s *share) Reserve(ctx context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	return s.cluster.Reserve(ctx, request)
}

func (s *share) Store(ctx context.Context, request *pb.StoreRequest) (*pb.StoreResponse, error) {
	return s.cluster.Store(ctx, request)
}
