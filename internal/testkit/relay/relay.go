// Package relay stands between clients and nodes, to see or change what the nodes say.
package relay

import (
	"context"
	"net"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// T is a test or a benchmark, whose end stops the relays.
type T interface {
	require.TestingT
	Cleanup(func())
}

// Start puts a relay on loopback before each node, given by its address, and returns a seed.
// All messages to the clients that start from that seed pass through tap, from many goroutines.
func Start(t T, nodes map[string]*grpc.ClientConn, tap func(*pb.Down)) (seed string) {
	detours, listeners := map[string]string{}, map[string]net.Listener{}
	for address := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		seed = listener.Addr().String()
		detours[address], listeners[address] = seed, listener
	}
	for address, conn := range nodes {
		server := grpc.NewServer()
		pb.RegisterLinkServiceServer(server, &relay{node: pb.NewLinkServiceClient(conn), detours: detours, tap: tap})
		go func() { _ = server.Serve(listeners[address]) }()
		t.Cleanup(server.Stop)
	}
	return seed
}

type relay struct {
	pb.UnimplementedLinkServiceServer
	node    pb.LinkServiceClient
	detours map[string]string // the relays' addresses, by those of their nodes
	tap     func(*pb.Down)
}

func (r *relay) Discover(ctx context.Context, request *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	response, err := r.node.Discover(ctx, request)
	r.redirect(response.GetNodes())
	return response, err
}

func (r *relay) Link(client pb.LinkService_LinkServer) error {
	node, err := r.node.Link(client.Context())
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
			r.redirect(message.GetView().GetNodes())
			r.tap(message)
		}
		if err := client.Send(frame); err != nil {
			return err
		}
	}
}

func (r *relay) redirect(nodes []*pb.RosterEntry) {
	for _, n := range nodes {
		n.Address = r.detours[n.GetAddress()]
	}
}
