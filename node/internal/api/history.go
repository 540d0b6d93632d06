package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/totals"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// ListEpisodes merges what all nodes have, as each misses what happened while it was away.
func (p *Public) ListEpisodes(ctx context.Context, request *pb.ListEpisodesRequest) (*pb.ListEpisodesResponse, error) {
	state, err := p.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	query, err := episode.ParseQuery(request, time.Now())
	if err != nil {
		return nil, invalid(err)
	}
	response := &pb.ListEpisodesResponse{}
	var pages []*pb.EpisodePage
	call := cluster.Call[*pb.ListEpisodesRequest, *pb.PeerServiceListEpisodesResponse]{Local: p.local.ListEpisodes, Remote: pb.PeerServiceClient.ListEpisodes}
	for answer := range call.All(ctx, p.cluster, state.View.Owners, request) {
		name := state.View.Node(answer.Node).Name
		if answer.Err != nil {
			response.Unreachable = append(response.Unreachable, name)
		} else if why := answer.Response.GetNotStoring(); why != "" {
			response.NotStoring = append(response.NotStoring, name+": "+why)
		}
		pages = append(pages, answer.Response.GetPage())
	}
	slices.Sort(response.Unreachable)
	slices.Sort(response.NotStoring)
	response.Episodes, response.NextPageToken = present(episode.MergePages(query, pages...), request.GetSince().AsTime())
	return response, nil
}

// present returns as many of a page's episodes as fit in a message, and the token for the rest.
func present(page *pb.EpisodePage, since time.Time) (episodes []*pb.Episode, token string) {
	now, size := time.Now(), 0
	for i, stored := range page.GetEpisodes() {
		// Only with all its stints is it known when an episode ended.
		if e := episode.Present(stored, now); e.GetEnd() == nil || !e.GetEnd().AsTime().Before(since) {
			episodes, size = append(episodes, e), size+proto.Size(e)
		}
		if last := i == len(page.GetEpisodes())-1; last && page.GetMore() || !last && size >= episode.MaxPageBytes {
			return episodes, episode.IDOf(stored).Token()
		}
	}
	return episodes, ""
}

func (s *share) ListEpisodes(_ context.Context, request *pb.ListEpisodesRequest) (*pb.PeerServiceListEpisodesResponse, error) {
	query, err := episode.ParseQuery(request, time.Now())
	if err != nil {
		return nil, invalid(err)
	}
	running := s.hub.Running(request.GetApp(), query) // first, as episodes move from there to the history
	stored, notStoring := s.history.List(request.GetApp(), query)
	return &pb.PeerServiceListEpisodesResponse{Page: episode.MergePages(query, running, stored), NotStoring: notStoring}, nil
}

// ListTotals adds up the traffic of all nodes.
func (p *Public) ListTotals(ctx context.Context, request *pb.ListTotalsRequest) (*pb.ListTotalsResponse, error) {
	state, err := p.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	var points []*pb.Totals
	call := cluster.Call[*pb.ListTotalsRequest, *pb.ListTotalsResponse]{Local: p.local.ListTotals, Remote: pb.PeerServiceClient.ListTotals}
	for answer := range call.All(ctx, p.cluster, state.View.Owners, request) {
		points = append(points, answer.Response.GetTotals()...)
	}
	return &pb.ListTotalsResponse{Step: durationpb.New(totals.Step), Totals: totals.Merge(asked, points)}, nil
}

func (s *share) ListTotals(_ context.Context, request *pb.ListTotalsRequest) (*pb.ListTotalsResponse, error) {
	return &pb.ListTotalsResponse{Totals: s.hub.Totals(request.GetApp())}, nil
}
