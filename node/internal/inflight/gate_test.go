package inflight

import (
	"context"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hotkey/hotkey/node/internal/fair"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// rig is a real gRPC server behind a gate. It holds up the reports of the app
// noisy until finish is closed.
type rig struct {
	pb.UnimplementedHotKeyServiceServer
	pb.UnimplementedLinkServiceServer
	*Budget
	t        *testing.T
	listener *bufconn.Listener
	decoded  atomic.Int32
	finish   chan struct{}
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, listener: bufconn.Listen(1 << 16), finish: make(chan struct{})}
		r.Budget = NewBudget(func(string) (int, int) { return 10_000, 10_000 * 4096 })
		gate := Gate{r.Budget, func(ctx context.Context, _ string) (Sender, error) {
			return Sender{Account: strings.Join(metadata.ValueFromIncomingContext(ctx, "account"), "")}, nil
		}}
		server := grpc.NewServer(Codec(), grpc.StreamInterceptor(gate.Links))
		pb.RegisterHotKeyServiceServer(gate.Registrar(server), r)
		pb.RegisterLinkServiceServer(gate.Registrar(server), r)
		go func() { _ = server.Serve(r.listener) }()
		defer server.Stop()
		test(t, r)
	})
}

func (r *rig) work(app string) {
	if app == "noisy" {
		r.decoded.Add(1)
		<-r.finish
	}
}

func (r *rig) Report(_ context.Context, request *pb.ReportRequest) (*pb.ReportResponse, error) {
	r.work(request.GetApp())
	return &pb.ReportResponse{}, nil
}

func (r *rig) ListHotKeys(context.Context, *pb.ListHotKeysRequest) (*pb.ListHotKeysResponse, error) {
	r.decoded.Add(1)
	return &pb.ListHotKeysResponse{Keys: []*pb.KeyCount{{KeyBytes: make([]byte, 1<<20)}}}, nil
}

func (r *rig) Link(stream pb.LinkService_LinkServer) error {
	hello, err := stream.Recv()
	if err == nil {
		_, err = stream.Recv()
	}
	if err == nil {
		r.work(hello.GetMessages()[0].GetHello().GetApp())
	}
	return err
}

func (r *rig) dial() *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///rig", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(1<<16),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return r.listener.Dial() }))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// open starts a call, sends the requests, and reads nothing.
func (r *rig) open(ctx context.Context, conn *grpc.ClientConn, method string, requests ...proto.Message) grpc.ClientStream {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method)
	require.NoError(r.t, err)
	for _, request := range requests {
		require.NoError(r.t, stream.SendMsg(request))
	}
	if len(requests) > 0 {
		require.NoError(r.t, stream.CloseSend())
	}
	return stream
}

func (r *rig) requireServes(ctx context.Context, app string) {
	start := time.Now()
	_, err := pb.NewHotKeyServiceClient(r.dial()).Report(ctx, &pb.ReportRequest{App: app})
	require.NoError(r.t, err)
	require.Zero(r.t, time.Since(start))
}

func (r *rig) requireEmpty() {
	synctest.Wait()
	for _, pool := range []*fair.Pool{r.unread, r.reading, r.waiting, r.working} {
		used, _ := pool.Used()
		require.Zero(r.t, used)
	}
}

func outcomes(streams []grpc.ClientStream) map[codes.Code]int {
	counts := map[codes.Code]int{}
	for _, stream := range streams {
		counts[status.Code(stream.RecvMsg(&emptypb.Empty{}))]++
	}
	return counts
}

// encoded returns a message that is sent as the given one is, with no work for each call.
func encoded(t *testing.T, message proto.Message) proto.Message {
	bytes, err := proto.Marshal(message)
	require.NoError(t, err)
	same := &emptypb.Empty{}
	same.ProtoReflect().SetUnknown(bytes)
	return same
}

func TestOfFortyLargestReportsOneIsDecodedAtATimeAndOtherAppsPass(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		largest := encoded(t, &pb.ReportRequest{App: "noisy", Accesses: slices.Repeat([]*pb.Access{{Key: "k"}}, 830_000)})
		var calls []grpc.ClientStream
		for range 40 {
			calls = append(calls, r.open(t.Context(), r.dial(), pb.HotKeyService_Report_FullMethodName, largest))
		}
		synctest.Wait()
		require.EqualValues(t, 1, r.decoded.Load())
		r.requireServes(t.Context(), "shop")

		close(r.finish)
		require.Equal(t, map[codes.Code]int{codes.OK: 11, codes.ResourceExhausted: 29}, outcomes(calls))
		r.requireEmpty()
	})
}

func TestARequestThatNoPartCouldHoldIsRefusedUndecoded(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		_, err := pb.NewHotKeyServiceClient(r.dial()).Report(t.Context(), &pb.ReportRequest{App: "noisy", Accesses: slices.Repeat([]*pb.Access{{}}, 1_100_000)})
		require.ErrorContains(t, err, "the limit is 128; split it")
		r.requireEmpty()
	})
}

func TestRequestsThatNeverArriveHoldUpOnlyTheirOwnAccountAndNotForEver(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var calls []grpc.ClientStream
		for range 30 {
			calls = append(calls, r.open(metadata.AppendToOutgoingContext(t.Context(), "account", "noisy"), r.dial(), pb.HotKeyService_Report_FullMethodName))
		}
		synctest.Wait()
		r.requireServes(t.Context(), "shop")
		require.Equal(t, map[codes.Code]int{codes.DeadlineExceeded: 30}, outcomes(calls))
		r.requireEmpty()
	})
}

func TestALargeAnswerCountsUntilItsReaderHasTakenItOrGone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		list := func(ctx context.Context) grpc.ClientStream {
			defer synctest.Wait()
			return r.open(ctx, r.dial(), pb.HotKeyService_ListHotKeys_FullMethodName, &pb.ListHotKeysRequest{App: "shop"})
		}
		brief, cancel := context.WithCancel(t.Context())
		first := list(t.Context())
		list(brief)
		third := list(t.Context())
		require.EqualValues(t, 1, r.decoded.Load())
		r.requireServes(t.Context(), "shop")

		require.NoError(t, first.RecvMsg(&emptypb.Empty{}))
		synctest.Wait()
		require.EqualValues(t, 2, r.decoded.Load())
		cancel()
		require.NoError(t, third.RecvMsg(&emptypb.Empty{}))
		r.requireEmpty()
	})
}

func TestAnAnswerThatGRPCAbandonsIsReleasedByTheCollector(t *testing.T) {
	var released atomic.Bool
	_, err := codec{}.Marshal(answer{&pb.KeyCount{KeyBytes: make([]byte, largeAnswer)}, func() { released.Store(true) }})
	require.NoError(t, err)
	require.Eventually(t, func() bool { runtime.GC(); return released.Load() }, time.Minute, time.Millisecond)
}

func TestLargeFramesOfOneAppsLinksWaitTheirTurn(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		link := func(app string, frame proto.Message) grpc.ClientStream {
			hello := &pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Hello{Hello: &pb.Hello{App: app}}}}}
			return r.open(t.Context(), r.dial(), pb.LinkService_Link_FullMethodName, hello, frame)
		}
		large := encoded(t, &pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Report{Report: &pb.Batch{Lengths: make([]uint32, 1_500_000)}}}}})
		for range 10 {
			link("noisy", large)
		}
		synctest.Wait()
		require.EqualValues(t, 4, r.decoded.Load())
		_, err := link("shop", large).Header() // it returns as the link ends
		require.NoError(t, err)

		close(r.finish)
		r.requireEmpty()
		require.EqualValues(t, 10, r.decoded.Load())
	})
}

func TestJSONIsWeighedLikeProtobuf(t *testing.T) {
	bytes, err := proto.Marshal(&pb.InvalidateRequest{App: "shop", Keys: slices.Repeat([]string{"k"}, 1000)})
	require.NoError(t, err)
	binary := weighProto(bytes, (&pb.InvalidateRequest{}).ProtoReflect().Descriptor())
	text := WeighJSON([]byte(`{"keys":["k"` + strings.Repeat(`,"k"`, 999) + `],"app":"shop"}`))
	require.Equal(t, []string{"shop", "shop"}, []string{binary.App, text.App})
	require.InEpsilon(t, binary.weight, text.weight, 0.05)
}
