package node

import (
	"log/slog"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/hotkey/hotkey/node/internal/api"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/internal/inflight"
	"github.com/hotkey/hotkey/node/internal/metrics"
	"github.com/hotkey/hotkey/node/internal/web"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// drainTimeout is how long calls in progress may delay a graceful stop.
const drainTimeout = time.Second

func (n *Node) gate() inflight.Gate {
	return inflight.Gate{Budget: n.hub.Requests, Identify: n.guard.Identify}
}

func (n *Node) newGRPCServer() *grpc.Server {
	transport := insecure.NewCredentials()
	if secure := n.guard.ServerTLS(); secure != nil {
		transport = credentials.NewTLS(secure)
	}
	n.grpcListener = cutHandshakesOnClose(n.grpcListener)
	server := grpc.NewServer(
		inflight.Codec(),
		grpc.Creds(transport),
		grpc.UnaryInterceptor(n.guard.Unary),
		grpc.ChainStreamInterceptor(n.gate().Links, n.guard.Stream),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 10 * time.Second}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxConcurrentStreams(4096),
		// Fixed windows spare each message the pings that would size them. A stream's
		// is small, as that much can arrive before anyone asks; a read widens it to its message.
		grpc.StaticStreamWindowSize(256<<10),
		grpc.StaticConnWindowSize(4<<20),
		grpc.WaitForHandlers(true), // none may write to the data directory once it is unlocked
	)
	n.public = api.Register(n.gate().Registrar(server), n.hub, n.cluster, n.history, n.guard.Unary)
	healthpb.RegisterHealthServer(server, n.health)
	reflection.Register(server)
	return server
}

func (n *Node) newHTTPServer() *http.Server {
	config := n.config
	if config.Profiles != nil {
		config.Profiles = n.guard.AdminOnly(config.Profiles)
	}
	handler := web.New(web.Config{
		API:         n.public,
		Interceptor: n.guard.Unary,
		Gate:        n.gate(),
		Ready:       func() bool { return n.cluster.State().Serving },
		Metrics:     n.guard.ReadersOnly(metrics.Handler(metrics.Node{Name: config.Name, MaxHotKeys: config.MaxHotKeys, Hub: n.hub, Cluster: n.cluster, History: n.history})),
		Profiles:    config.Profiles,
		Hosts:       append([]string{config.HTTP, config.Advertise}, config.HTTPHosts...),
	})
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelDebug),
	}
}

func (n *Node) setServing(serving bool) {
	status := healthpb.HealthCheckResponse_NOT_SERVING
	if serving {
		status = healthpb.HealthCheckResponse_SERVING
	}
	n.health.SetServingStatus("", status)
	n.health.SetServingStatus(pb.HotKeyService_ServiceDesc.ServiceName, status)
}

// drain lets calls in progress finish. GracefulStop alone would wait for ever
// for a stream that its client keeps open.
func (n *Node) drain() {
	n.hub.Followers.Close(hub.ErrNotServing)
	timer := time.AfterFunc(drainTimeout, n.grpc.Stop)
	defer timer.Stop()
	n.grpc.GracefulStop()
}
