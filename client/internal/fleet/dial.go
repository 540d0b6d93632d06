package fleet

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// MaxSilence ends a link, or a dial that nobody answers. Together with the
	// pause between attempts, it brings a client back within 5 s of a fault's end.
	MaxSilence = 2500 * time.Millisecond
	// A node that has accepted the connection gets far longer. It may be greeting
	// a whole fleet, and clients that gave up and dialled again would keep it from
	// ever catching up.
	greetingTimeout = 20 * time.Second
	discoverTimeout = 5 * time.Second
)

var errSilent = errors.New("the node does not answer")

// dial gives each attempt a connection of its own, so it resolves names afresh
// and is not held up by gRPC's own backoff.
//
// Its socket closes as soon as life ends. gRPC's own Close first waits up to 5 s to say
// goodbye, if the node is cut off and the socket full, and routes would lead there meanwhile.
func dial(life context.Context, caller credentials.Caller, address string) (*grpc.ClientConn, error) {
	security, err := caller.DialOptions(address)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("dns:///"+address, append([]grpc.DialOption{
		grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: MaxSilence}).DialContext(ctx, "tcp", address)
			if err == nil {
				context.AfterFunc(life, func() { _ = conn.Close() })
			}
			return conn, err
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

// ask asks a seed for its cluster's nodes.
func ask(ctx context.Context, caller credentials.Caller, seed string, request *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	conn, err := dial(ctx, caller, seed)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	response, err := pb.NewLinkServiceClient(conn).Discover(ctx, request)
	if err == nil {
		err = wire.CheckProtocol("node", response.GetProtocol())
	}
	return response, err
}

// run connects a link, passes each frame from the node to apply, and returns why it ended.
// A frame is only lent to apply, as [wire.Frame] describes.
func (l *Link) run(caller credentials.Caller, address string, apply func(*pb.LinkResponse) error) error {
	l.queue.Close(l.stream(caller, address, apply))
	return context.Cause(l.queue.Context())
}

func (l *Link) stream(caller credentials.Caller, address string, apply func(*pb.LinkResponse) error) (err error) {
	ctx := l.queue.Context()
	watchdog := time.AfterFunc(greetingTimeout, func() { l.queue.Close(errSilent) })
	defer watchdog.Stop()
	conn, err := dial(ctx, caller, address)
	if err != nil {
		return err
	}
	defer func() {
		l.queue.Close(err)
		_ = conn.Close()
	}()
	stream, err := pb.NewLinkServiceClient(conn).Link(ctx, grpc.ForceCodecV2(frameCodec{outbox.Codec()}))
	if err != nil {
		return err
	}
	// This ends gRPC's retries. It would keep the first frame for them, and so hold up the second.
	// A retry buffer of no size is not enough: if the answer overtakes the send, that frame is never freed.
	_ = stream.Context()
	l.pinger.start(l.Ping)
	defer l.pinger.stop()
	l.queue.Connect(func(frame any) error {
		_ = stream.SendMsg(frame) // Recv fails too, and has the reason
		return nil
	}, func() proto.Message { return l.head() })
	var frame *wire.Frame
	for {
		if err := stream.RecvMsg(&frame); err != nil {
			return err
		}
		watchdog.Reset(MaxSilence)
		if err := apply(&frame.LinkResponse); err != nil {
			return err
		}
		frame.Release()
		frame = nil
	}
}
