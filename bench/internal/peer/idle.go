package peer

import (
	"context"
	"runtime"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const goroutinesHeader = "goroutines"

// Discover says how many goroutines the server has.
func (*bare) Discover(ctx context.Context, _ *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	return &pb.DiscoverResponse{}, grpc.SetHeader(ctx, metadata.Pairs(goroutinesHeader, strconv.Itoa(runtime.NumGoroutine())))
}

// Goroutines returns how many goroutines a bare server has.
func Goroutines(r *rig.Rig, address string) (n int) {
	r.Within(func() {
		var header metadata.MD
		_, err := pb.NewLinkServiceClient(r.Dial(address)).Discover(r.Context(), &pb.DiscoverRequest{}, grpc.Header(&header))
		require.NoError(r, err)
		n, err = strconv.Atoi(header.Get(goroutinesHeader)[0])
		require.NoError(r, err)
	})
	return n
}

// KeepPinging opens a stream to a bare server, on a connection of its own, and pings as an idle client does.
func KeepPinging(r *rig.Rig, address string, ponged func()) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<20))
	require.NoError(r, err)
	stream, err := pb.NewLinkServiceClient(conn).Link(r.Context())
	require.NoError(r, err)
	r.Go(func(ctx context.Context) {
		for start := time.Now(); ctx.Err() == nil; clock.Sleep(ctx, clock.Between(lease.PingInterval*9/10, lease.PingInterval)) {
			ping := &pb.Ping{Sent: int64(time.Since(start)), Leased: true, RoundTrip: int64(time.Millisecond)}
			_ = stream.Send(&pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Ping{Ping: ping}}}}) // Recv fails too
			if _, err := stream.Recv(); err != nil {
				return
			}
			ponged()
		}
	})
	r.Cleanup(func() { _ = conn.Close() })
}
