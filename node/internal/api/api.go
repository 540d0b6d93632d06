// Package api implements a node's three gRPC services: the public one, the one
// for SDK links, and the one for peers.
package api

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/history"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Public is HotKeyService. It answers for the whole cluster, by asking each
// node for its share.
type Public struct {
	pb.UnimplementedHotKeyServiceServer
	hub     *hub.Hub
	cluster *cluster.Cluster
	local   *share
	// Apps is what the node knows of apps and their tiers.
	Apps *Apps
}

// Register adds the three services to a server, and returns the public one.
// guard is the server's interceptor, which decides what apps an error may name.
func Register(server grpc.ServiceRegistrar, h *hub.Hub, c *cluster.Cluster, past *history.History, guard grpc.UnaryServerInterceptor) *Public {
	public := &Public{hub: h, cluster: c, local: &share{hub: h, cluster: c, history: past}, Apps: newApps(h, c, guard)}
	pb.RegisterHotKeyServiceServer(server, public)
	pb.RegisterLinkServiceServer(server, &links{public: public})
	pb.RegisterPeerServiceServer(server, peerService{public.local, public.Apps})
	return public
}

// serving checks a request's app, and returns the state to answer it from.
func (p *Public) serving(app string) (*cluster.State, error) {
	if err := wire.CheckName("app", app); err != nil {
		return nil, invalid(err)
	}
	state := p.cluster.State()
	if !state.Serving {
		return nil, hub.ErrNotServing
	}
	return state, nil
}

// open is serving for a request that needs this node's part of the app.
// The caller must release the app.
func (p *Public) open(name string) (*hub.App, *cluster.State, error) {
	state, err := p.serving(name)
	if err != nil {
		return nil, nil, err
	}
	app, err := p.hub.Open(name)
	return app, state, err
}

func invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

// joinTwins returns a list of keys and its bytes twin as one.
func joinTwins(texts []string, raws [][]byte) []string { return append(wire.Strings(raws), texts...) }
