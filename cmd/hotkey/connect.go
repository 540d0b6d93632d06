package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	connectTimeout = 3 * time.Second
	callTimeout    = 20 * time.Second
)

// clientConfig configures an SDK client to reach the cluster as dial does.
func (f *clusterFlags) clientConfig(app string) (client.Config, error) {
	nodes, err := f.addresses()
	caller := f.Credentials.caller()
	return client.Config{
		App: app, Nodes: nodes,
		Token: caller.Token, TokenFile: caller.TokenFile, PlaintextToken: caller.PlaintextToken,
		TLS: caller.TLS, TLSFiles: client.TLSFiles(caller.TLSFiles),
	}, err
}

func (f *clusterFlags) dial(address string) (*grpc.ClientConn, error) {
	security, err := f.Credentials.caller().DialOptions(address)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("dns:///"+address, append(security,
		grpc.WithNoProxy(),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxAnswerBytes)),
		grpc.WithChainUnaryInterceptor(boundCall),
	)...)
}

func (f *clusterFlags) addresses() (addresses []string, err error) {
	for _, address := range f.Nodes {
		address = strings.TrimSpace(address)
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.Contains(address, "/") {
			return nil, fmt.Errorf("--nodes: %q is not HOST:PORT", address)
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 {
		return nil, errors.New("--nodes is empty")
	}
	return addresses, f.Credentials.caller().Check(addresses)
}

// connection is the public API of one node.
type connection struct {
	pb.HotKeyServiceClient
	conn    *grpc.ClientConn
	address string
	serving bool
	failure error
}

func (c *connection) Close() { _ = c.conn.Close() }

// connect tries all of --nodes at once, so that a silent one costs no time. It
// returns the first node that serves, or failing that one that answers at all,
// which can still say what it is waiting for.
func (f *clusterFlags) connect(ctx context.Context) (chosen *connection, err error) {
	addresses, err := f.addresses()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	probed := make(chan *connection, len(addresses))
	for _, address := range addresses {
		conn, err := f.dial(address)
		if err != nil {
			return nil, err
		}
		c := &connection{HotKeyServiceClient: pb.NewHotKeyServiceClient(conn), conn: conn, address: address}
		defer func() {
			if c != chosen {
				c.Close()
			}
		}()
		go func() {
			health, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
			c.serving, c.failure = health.GetStatus() == healthpb.HealthCheckResponse_SERVING, err
			probed <- c
		}()
	}
	var failures []string
	for range addresses {
		switch c := <-probed; {
		case c.serving:
			return c, nil
		case c.failure == nil:
			chosen = c
		default:
			failures = append(failures, fmt.Sprintf("\n  %s: %v", c.address, c.failure))
		}
	}
	if chosen != nil {
		return chosen, nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	slices.Sort(failures)
	causes, advice := strings.Join(failures, ""), "Name its gRPC addresses with --nodes, or start one with 'hotkey dev'"
	// This is all that a node with TLS shows of itself to a caller without.
	if strings.Contains(causes, "server preface") {
		advice = "If the nodes use TLS, add --tls-ca or --tls"
	}
	return nil, fmt.Errorf("cannot reach the cluster:%s\n%s", causes, advice)
}

// boundCall gives a call a deadline if it has none, and an error that people can read.
func boundCall(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
		return callError{status.Convert(err)}
	}
	return nil
}

// callError is a gRPC status that prints as its message alone.
type callError struct{ status *status.Status }

func (e callError) GRPCStatus() *status.Status { return e.status }

func (e callError) Is(target error) bool {
	return target == context.Canceled && e.status.Code() == codes.Canceled
}

func (e callError) Error() string {
	message := e.status.Message()
	if e.status.Code() == codes.DeadlineExceeded && strings.Contains(message, "context deadline exceeded") {
		return "no answer in time"
	}
	if cause, found := strings.CutPrefix(message, "connection error: desc = "); found {
		return strings.TrimPrefix(strings.Trim(cause, `"`), "transport: Error while dialing: ")
	}
	return message
}
