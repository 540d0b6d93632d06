package api

import (
	"context"
	"fmt"
	"math"

	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/cluster"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Report passes each access to its key's owner.
func (p *Public) Report(ctx context.Context, request *pb.ReportRequest) (*pb.ReportResponse, error) {
	state, err := p.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	report, err := decodeAccesses(request.GetAccesses())
	if err != nil {
		return nil, err
	}
	parts := map[string]*pb.ReportRequest{}
	for i, access := range report {
		owner := state.View.Owner(access.Key)
		if parts[owner] == nil {
			parts[owner] = &pb.ReportRequest{App: request.GetApp()}
		}
		parts[owner].Accesses = append(parts[owner].Accesses, request.GetAccesses()[i])
	}
	response := &pb.ReportResponse{}
	call := cluster.Call[*pb.ReportRequest, *pb.ReportResponse]{Local: p.local.Report, Remote: pb.PeerServiceClient.Report}
	for answer := range call.Each(ctx, p.cluster, parts) {
		if answer.Err == nil {
			continue
		}
		if response.Dropped += uint32(len(parts[answer.Node].GetAccesses())); int(response.GetDropped()) == len(report) {
			return nil, ownerFailed(state, answer.Node, answer.Err)
		}
	}
	return response, nil
}

func (s *share) Report(_ context.Context, request *pb.ReportRequest) (*pb.ReportResponse, error) {
	report, err := decodeAccesses(request.GetAccesses())
	if err != nil {
		return nil, err
	}
	app, err := s.hub.Open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	app.Count(report)
	return &pb.ReportResponse{}, nil
}

func decodeAccesses(accesses []*pb.Access) ([]detector.Access, error) {
	report := make([]detector.Access, len(accesses))
	for i, access := range accesses {
		key, err := wire.CheckedKey(access)
		if err == nil && access.GetCount() > math.MaxUint32 {
			err = fmt.Errorf("the count is %d; the limit is %d", access.GetCount(), uint32(math.MaxUint32))
		}
		if err != nil {
			return nil, invalid(fmt.Errorf("access %d: %w", i+1, err))
		}
		report[i] = detector.Access{Key: key, Count: uint32(access.GetCount())}
		if access.Count == nil {
			report[i].Count = 1
		}
	}
	return report, nil
}

func ownerFailed(state *cluster.State, owner string, err error) error {
	cause := status.Convert(err)
	return status.Errorf(cause.Code(), "the key's owner, node %s: %s", state.View.Node(owner).Name, cause.Message())
}
