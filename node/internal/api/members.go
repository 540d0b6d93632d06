package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/hotkey/hotkey/node/internal/cluster"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func (p *Public) describeAll(ctx context.Context, state *cluster.State) map[string]*pb.DescribeResponse {
	described := map[string]*pb.DescribeResponse{}
	call := cluster.Call[*pb.DescribeRequest, *pb.DescribeResponse]{Local: p.local.Describe, Remote: pb.PeerServiceClient.Describe}
	requests := map[string]*pb.DescribeRequest{}
	for _, node := range state.Live {
		requests[node.ID] = &pb.DescribeRequest{}
	}
	for answer := range call.Each(ctx, p.cluster, requests) {
		described[answer.Node] = answer.Response
	}
	return described
}

func (s *share) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	stats := s.hub.Stats()
	response := &pb.DescribeResponse{Serving: s.cluster.State().Serving, Clients: uint32(stats.Clients), Storing: s.cluster.State().Storing}
	response.OpeningHistory = s.history.Opening() // first, as the apps are known once it is open
	response.Apps = slices.Clone(s.history.Apps())
	for _, app := range stats.Apps {
		response.Apps = append(response.Apps, app.Name)
	}
	return response, nil
}

// ListMembers also works on a node that does not serve, to show what it waits for.
func (p *Public) ListMembers(ctx context.Context, _ *pb.ListMembersRequest) (*pb.ListMembersResponse, error) {
	state := p.cluster.State()
	described := p.describeAll(ctx, state)
	response := &pb.ListMembersResponse{Cluster: p.cluster.Name(), MissingEffect: state.MissingEffect()}
	response.RulesBlocked = p.cluster.WritesBlocked(func(id string) bool { return described[id].GetStoring() })
	for _, node := range state.View.Nodes {
		description, alive := described[node.ID]
		member := &pb.Member{
			Name: node.Name, Id: node.ID, Address: node.Address, GossipAddress: node.GossipAddress,
			Share: state.View.Share(node.ID), Clients: description.GetClients(),
		}
		list := &response.Members
		switch {
		case !alive:
			member.State, list = pb.MemberState_MEMBER_STATE_MISSING, &response.Missing
		case description == nil:
			member.State = pb.MemberState_MEMBER_STATE_UNREACHABLE
		case description.GetServing():
			member.State = pb.MemberState_MEMBER_STATE_SERVING
		default:
			member.State = pb.MemberState_MEMBER_STATE_JOINING
		}
		*list = append(*list, member)
	}
	byName := func(a, b *pb.Member) int { return cmp.Compare(a.GetName(), b.GetName()) }
	slices.SortFunc(response.Members, byName)
	slices.SortFunc(response.Missing, byName)
	return response, nil
}

// ForgetMember retires a missing node. The roster carries that to the others.
func (p *Public) ForgetMember(_ context.Context, request *pb.ForgetMemberRequest) (*pb.ForgetMemberResponse, error) {
	if err := p.cluster.Forget(request.GetName()); err != nil {
		return nil, err
	}
	return &pb.ForgetMemberResponse{}, nil
}

// ListApps lists the apps that any node knows.
func (p *Public) ListApps(ctx context.Context, _ *pb.ListAppsRequest) (*pb.ListAppsResponse, error) {
	var apps []string
	for _, description := range p.describeAll(ctx, p.cluster.State()) {
		apps = append(apps, description.GetApps()...)
	}
	slices.Sort(apps)
	return &pb.ListAppsResponse{Apps: slices.Compact(apps)}, nil
}

// ListClients needs no other node, because each client links to all of them.
func (p *Public) ListClients(_ context.Context, request *pb.ListClientsRequest) (*pb.ListClientsResponse, error) {
	app, _, err := p.open(request.GetApp())
	if err != nil {
		return nil, err
	}
	defer app.Release()
	clients := app.Clients()
	slices.SortFunc(clients, func(a, b *pb.ClientInfo) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetAddress(), b.GetAddress()))
	})
	return &pb.ListClientsResponse{Clients: clients}, nil
}
