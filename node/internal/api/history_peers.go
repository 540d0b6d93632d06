package api

import (
	"context"
	"errors"
	"slices"

	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/history"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Peers returns the way to the other nodes' histories.
func (p *Public) Peers() history.Peers { return historyPeers{p.cluster} }

type historyPeers struct{ cluster *cluster.Cluster }

func (h historyPeers) Serving() []string {
	return slices.DeleteFunc(slices.Clone(h.cluster.State().View.Owners), func(id string) bool { return id == h.cluster.ID() })
}

func (h historyPeers) Apps(ctx context.Context, peer string) ([]string, error) {
	call := cluster.Call[*pb.DescribeRequest, *pb.DescribeResponse]{Remote: pb.PeerServiceClient.Describe}
	response, err := call.One(ctx, h.cluster, peer, &pb.DescribeRequest{})
	if response.GetOpeningHistory() {
		return nil, errors.New("it is still opening its history")
	}
	return slices.Compact(slices.Sorted(slices.Values(response.GetApps()))), err
}

func (h historyPeers) Page(ctx context.Context, peer string, request *pb.ListEpisodesRequest) (*pb.EpisodePage, error) {
	call := cluster.Call[*pb.ListEpisodesRequest, *pb.PeerServiceListEpisodesResponse]{Remote: pb.PeerServiceClient.ListEpisodes}
	response, err := call.One(ctx, h.cluster, peer, request)
	return response.GetPage(), err
}
