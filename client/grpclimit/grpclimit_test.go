package grpclimit_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/grpclimit"
	"github.com/hotkey/hotkey/detector"
)

var onceAnHour = client.Config{App: "shop", Standalone: true, Rules: []client.Rule{
	{Threshold: 1, Limit: detector.Limit{Count: 1, Per: time.Hour}},
}}

func Example() {
	c, err := client.New(onceAnHour)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpclimit.Unary(c, grpclimit.ByAddress())),
		grpc.ChainStreamInterceptor(grpclimit.Stream(c, grpclimit.ByAddress())),
	)
	service, stop := serveHealth(server)
	defer stop()
	for range 2 {
		_, err := service.Check(context.Background(), &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// ResourceExhausted
}

func serveHealth(server *grpc.Server) (service healthpb.HealthClient, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		log.Fatal(err)
	}
	return healthpb.NewHealthClient(conn), func() {
		conn.Close()
		server.Stop()
	}
}

func start(t *testing.T, key grpclimit.Key) (*client.Client, healthpb.HealthClient) {
	c, err := client.New(onceAnHour)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	service, stop := serveHealth(grpc.NewServer(grpc.UnaryInterceptor(grpclimit.Unary(c, key)), grpc.StreamInterceptor(grpclimit.Stream(c, key))))
	t.Cleanup(stop)
	return c, service
}

func TestRefusalsSayWhenToRetry(t *testing.T) {
	_, service := start(t, grpclimit.ByEndpoint())
	unary := func() (trailer metadata.MD, err error) {
		_, err = service.Check(t.Context(), &healthpb.HealthCheckRequest{}, grpc.Trailer(&trailer))
		return trailer, err
	}
	stream := func() (metadata.MD, error) {
		watch, err := service.Watch(t.Context(), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		if _, err = watch.Recv(); err != nil {
			return watch.Trailer(), err
		}
		return nil, nil
	}
	for _, call := range []func() (metadata.MD, error){unary, stream} {
		_, err := call()
		require.NoError(t, err)
		trailer, err := call()
		require.Equal(t, codes.ResourceExhausted, status.Code(err))
		wait := status.Convert(err).Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
		require.InDelta(t, 60, wait.Minutes(), 5)
		pushback, err := time.ParseDuration(trailer.Get("grpc-retry-pushback-ms")[0] + "ms")
		require.NoError(t, err)
		require.InDelta(t, wait, pushback, float64(time.Millisecond))
	}
}

func TestKeys(t *testing.T) {
	proxy := netip.MustParsePrefix("127.0.0.0/8")
	user := func(id string) func(context.Context) string { return func(context.Context) string { return id } }
	for want, key := range map[string]grpclimit.Key{
		"addr:127.0.0.1":                        grpclimit.ByAddress(),
		"addr:192.0.2.9":                        grpclimit.ByAddress(proxy),
		"user:42":                               grpclimit.ByUser(user("42")),
		"user:anonymous/127.0.0.1":              grpclimit.ByUser(user("")),
		"endpoint:/grpc.health.v1.Health/Check": grpclimit.ByEndpoint(),
	} {
		c, service := start(t, key)
		_, err := service.Check(metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", "192.0.2.9"), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		require.True(t, c.IsHot(want), want)
	}
}
