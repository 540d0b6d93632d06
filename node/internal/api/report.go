package api

import (
	"context"
	"fmt"
	"math"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Report passes each access to its key's owner.
func (p *Public) Report(ctx context.Context, request *pb.ReportRequest) (*pb.ReportResponse, error) {
	state, err := p.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	if err := checkClientName(request.GetClient()); err != nil {
		return nil, err
	}
	report, _, err := decodeAccesses(request.GetAccesses())
	if err != nil {
		return nil, err
	}
	parts := map[string]*pb.ReportRequest{}
	for i, access := range report {
		owner := state.View.Owner(access.Key)
		if parts[owner] == nil {
			parts[owner] = &pb.ReportRequest{App: request.GetApp(), Client: callerName(ctx, request.GetClient())}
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
	report, usage, err := decodeAccesses(request.GetAccesses())
	if err != nil {
		return nil, err
	}
	app, err := s.hub.Open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	client := episode.Named(request.GetClient())
	app.Count(client, report)
	app.Use(client, usage)
	return &pb.ReportResponse{}, nil
}

// callerName returns the name that episodes give to the caller of an RPC, who may have given one.
func callerName(ctx context.Context, given string) string {
	if from, known := peer.FromContext(ctx); known {
		return hub.ClientName(given, from.Addr.String())
	}
	return given
}

// decodeAccesses returns the reads of every access, and the usage of those that have any.
func decodeAccesses(accesses []*pb.Access) (report []detector.Access, usage []detector.Usage, err error) {
	report = make([]detector.Access, len(accesses))
	for i, access := range accesses {
		key, err := wire.CheckedKey(access)
		if err == nil && access.GetCount() > math.MaxUint32 {
			err = fmt.Errorf("the count is %d; the limit is %d", access.GetCount(), uint32(math.MaxUint32))
		}
		if err != nil {
			return nil, nil, invalid(fmt.Errorf("access %d: %w", i+1, err))
		}
		report[i] = detector.Access{Key: key, Count: uint32(access.GetCount())}
		if access.Count == nil && access.GetWrites() == 0 {
			report[i].Count = 1
		}
		if writes, size := access.GetWrites(), access.GetSize(); writes > 0 || size > 0 {
			usage = append(usage, detector.Usage{Key: key, Writes: writes, Size: size, Bytes: uint64(report[i].Count) * uint64(size)})
		}
	}
	return report, usage, nil
}

func ownerFailed(state *cluster.State, owner string, err error) error {
	cause := status.Convert(err)
	return status.Errorf(cause.Code(), "the key's owner, node %s: %s", state.View.Node(owner).Name, cause.Message())
}
