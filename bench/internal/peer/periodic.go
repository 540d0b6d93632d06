package peer

import (
	"context"
	"math"
	"net"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/bench/internal/rig"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// StartPeriodic puts a proxy before each node, and returns the address of one.
// Clients that take it as their seed are told to report once an interval, and
// never early. They still report at once after a whole interval without reads,
// or with over 100,000 keys waiting, so the caller must avoid both.
func StartPeriodic(r *rig.Rig, cluster *rig.Cluster, interval time.Duration) (seed string) {
	proxies := map[string]string{}
	var listeners []net.Listener
	for _, n := range cluster.Nodes {
		listener, err := net.Listen("tcp", rig.FreePort)
		require.NoError(r, err)
		listeners, proxies[n.GRPC] = append(listeners, listener), listener.Addr().String()
	}
	for i, n := range cluster.Nodes {
		server := grpc.NewServer()
		pb.RegisterLinkServiceServer(server, &periodic{node: pb.NewLinkServiceClient(r.Dial(n.GRPC)), proxies: proxies, interval: interval})
		go func() { _ = server.Serve(listeners[i]) }()
		r.Cleanup(server.Stop)
	}
	return proxies[cluster.Nodes[0].GRPC]
}

type periodic struct {
	pb.UnimplementedLinkServiceServer
	node     pb.LinkServiceClient
	proxies  map[string]string // by the address of their node
	interval time.Duration
}

func (p *periodic) Discover(ctx context.Context, request *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	response, err := p.node.Discover(ctx, request)
	p.redirect(response.GetNodes())
	return response, err
}

func (p *periodic) Link(client pb.LinkService_LinkServer) error {
	node, err := p.node.Link(client.Context())
	if err != nil {
		return err
	}
	go func() {
		for {
			if frame, err := client.Recv(); err != nil || node.Send(frame) != nil {
				return
			}
		}
	}()
	for {
		frame, err := node.Recv()
		if err != nil {
			return err
		}
		for _, message := range frame.GetMessages() {
			p.redirect(message.GetView().GetNodes())
			if pace := message.GetPace(); pace != nil {
				pace.Interval, pace.EarlyShare, pace.Awaited = durationpb.New(p.interval), math.Inf(1), nil
			}
		}
		if err := client.Send(frame); err != nil {
			return err
		}
	}
}

func (p *periodic) redirect(nodes []*pb.RosterEntry) {
	for _, n := range nodes {
		n.Address = p.proxies[n.GetAddress()]
	}
}
