package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// link opens a client's link that holds some keys, and repeats one ping until the test ends.
func link(t *testing.T, s *site, name string, ping *pb.Ping, keys ...string) {
	conn, err := grpc.NewClient(s.Addrs()[0], s.transport(), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := pb.NewLinkServiceClient(conn).Link(t.Context())
	require.NoError(t, err)
	send := func(message *pb.Up) error { return stream.Send(&pb.LinkRequest{Messages: []*pb.Up{message}}) }

	holds := &pb.Holds{}
	for _, key := range keys {
		holds.Asked, holds.Since = append(holds.Asked, ring.Hash(key)), append(holds.Since, math.MaxUint64)
	}
	require.NoError(t, send(&pb.Up{Body: &pb.Up_Hello{Hello: &pb.Hello{App: "shop", ClientName: name, Protocol: wire.Protocol}}}))
	require.NoError(t, send(&pb.Up{Body: &pb.Up_Holds{Holds: holds}}))
	go func() {
		for send(&pb.Up{Body: &pb.Up_Ping{Ping: ping}}) == nil {
			clock.Sleep(t.Context(), time.Second)
		}
	}()
}

func TestASlowClientIsNamedFirst(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1)
	for i := range 8 {
		link(t, s, fmt.Sprint("web-", i), &pb.Ping{Leased: true})
	}
	link(t, s, "worker", &pb.Ping{Leased: true, ShortLease: durationpb.New(45 * time.Millisecond)}, "a", "b", "c")

	p.open(s.url)
	p.await("#clients tbody", "^workerslow.*web-0")
	p.await(`#clients [title*="no longer than 45 ms"]`, "^slow$")
	p.await(`#clients [title*="keys it holds"]`, "^3$")
	require.Equal(t, 1, eval[int](p, `document.querySelectorAll("#clients .badge").length`))
	p.look("slow")
}
