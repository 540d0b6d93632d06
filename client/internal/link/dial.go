package link

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/internal/credentials"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// maxSilence ends a link, or a dial that nobody answers. Together with the
	// pause between attempts, it brings a client back within 5 s of a fault's end.
	maxSilence = 2500 * time.Millisecond
	// A node that has accepted the connection gets far longer. It may be greeting
	// a whole fleet, and clients that gave up and dialled again would keep it from
	// ever catching up.
	greetingTimeout = 20 * time.Second
	discoverTimeout = 5 * time.Second
)

// Dialer reaches nodes. Each attempt has a connection of its own, so it resolves
// names afresh and is not held up by gRPC's own backoff.
type Dialer struct {
	Caller credentials.Caller
}

func (d Dialer) dial(address string) (*grpc.ClientConn, error) {
	security, err := d.Caller.DialOptions(address)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("dns:///"+address, append([]grpc.DialOption{
		grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Timeout: maxSilence}).DialContext(ctx, "tcp", address)
		}),
		grpc.WithDisableServiceConfig(),
		// A seed's name may cover nodes that do not serve yet.
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"pick_first":{"shuffleAddressList":true}}]}`),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(1 << 20),
		grpc.WithStaticConnWindowSize(1 << 20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16 << 20)),
	}, security...)...)
}

// Discover asks a seed for its cluster's nodes.
func (d Dialer) Discover(ctx context.Context, seed string, request *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	conn, err := d.dial(seed)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	return pb.NewLinkServiceClient(conn).Discover(ctx, request)
}
