package peer

import (
	"errors"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hotkey/hotkey/bench/internal/rig"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Pair is a bare gRPC stream to each of two servers: the least that two nodes can confirm over.
type Pair [2]pb.LinkService_LinkClient

// StartPair starts two bare servers, and opens a stream to each.
func StartPair(r *rig.Rig) (pair Pair) {
	for i := range pair {
		_, address := StartBare(r, 1)
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
			grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(4<<20))
		require.NoError(r, err)
		r.Cleanup(func() { _ = conn.Close() })
		pair[i], err = pb.NewLinkServiceClient(conn).Link(r.Context())
		require.NoError(r, err)
	}
	return pair
}

// RoundTrip pings both servers at once, and waits for their answers.
func (p Pair) RoundTrip() (err error) {
	for _, stream := range p {
		err = errors.Join(err, stream.Send(&pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Ping{Ping: &pb.Ping{Sent: 1}}}}}))
	}
	for _, stream := range p {
		_, failure := stream.Recv()
		err = errors.Join(err, failure)
	}
	return err
}
