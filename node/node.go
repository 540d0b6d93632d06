// Package node is one server of a hotkey cluster.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/api"
	"github.com/hotkey/hotkey/node/internal/apps"
	"github.com/hotkey/hotkey/node/internal/auth"
	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/gossip"
	"github.com/hotkey/hotkey/node/internal/history"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/internal/store"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// historyTimeout is how long a slow history may delay a start.
const historyTimeout = 2 * time.Second

// Node is a running node.
type Node struct {
	config Config
	// ctx ends when the node stops or fails, with the failure as its cause.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	stopped sync.Once
	closers []func() error // run in reverse

	address                    string
	grpcListener, httpListener net.Listener
	guard                      *auth.Guard
	gossip                     *gossip.Gossip
	hub                        *hub.Hub
	history                    *history.History
	cluster                    *cluster.Cluster
	public                     *api.Public
	health                     *health.Server
	grpc                       *grpc.Server
	http                       *http.Server
}

// Start binds the node's ports and starts it. It does not wait for the cluster.
func Start(config Config) (*Node, error) {
	n := &Node{config: config.withDefaults(), health: health.NewServer()}
	if err := n.config.check(); err != nil {
		return nil, err
	}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	if err := n.start(); err != nil {
		n.cancel(nil)
		_ = n.release()
		return nil, err
	}
	return n, nil
}

func (n *Node) start() (err error) {
	if n.guard, err = auth.New(auth.Config(n.config.Security), n.config.Logger); err != nil {
		return err
	}
	if err := n.bind(); err != nil {
		return err
	}
	if err := n.gossip.SetKeys(n.guard.GossipKeys()); err != nil {
		return err
	}
	disk, stored, err := store.Open(n.config.DataDir)
	if err != nil {
		return err
	}
	n.closers = append(n.closers, disk.Close)

	config, log := n.config, n.config.Logger
	initial := map[string]*pb.RuleSet{}
	for app, rules := range config.InitialRules {
		initial[app] = &pb.RuleSet{Rules: wire.EncodeRules(rules)}
	}
	n.setServing(false)
	n.history = history.New(history.Config{Dir: config.DataDir, Off: config.NoHistory, MaxBytes: config.HistorySize, Keep: config.HistoryKeep, Log: log})
	n.hub = hub.New(hub.Config{Memory: config.Memory, MaxHot: config.MaxHotKeys, Clock: clock.New(), Log: log, Store: n.history.Add})
	n.cluster, err = cluster.New(cluster.Config{
		Cluster: config.Cluster, Name: config.Name, Address: n.address,
		Seeds: config.Join, Expect: config.Expect, InitialRules: initial,
		DialOptions: n.guard.PeerOptions(), HandshakeTimeout: handshakeTimeout,
		Store: disk, Stored: stored, Gossip: n.gossip, Hub: n.hub, Log: log,
		OnServing: n.setServing, Fail: n.cancel,
	})
	if err != nil {
		return err
	}
	n.grpc = n.newGRPCServer()
	n.http = n.newHTTPServer()
	appsFile := apps.OpenFile(config.DataDir, n.public.Apps.Registry, log)

	n.startHistory()
	n.workers.Go(func() { n.guard.Run(n.ctx, n.address, n.gossip.SetKeys) })
	n.workers.Go(func() { n.hub.Run(n.ctx) })
	n.workers.Go(func() { n.cluster.Run(n.ctx) })
	n.workers.Go(func() { n.public.Apps.Run(n.ctx) })
	n.workers.Go(func() { n.history.CatchUp(n.ctx, n.public.Peers(), n.hub.Resume) })
	n.workers.Go(func() { appsFile.Run(n.ctx) })
	n.workers.Go(func() { n.served(n.grpc.Serve(n.grpcListener)) })
	n.workers.Go(func() { n.served(n.http.Serve(n.httpListener)) })
	// A node that has failed must not go on answering, whenever its owner notices.
	n.workers.Go(func() {
		<-n.ctx.Done()
		n.grpc.Stop()
		_ = n.http.Close()
	})
	log.Info("started", "cluster", config.Cluster, "grpc", n.Addr(), "gossip", n.GossipAddr(), "http", n.HTTPAddr(), "data", config.DataDir)
	return nil
}

// startHistory gives the file a moment to open, so that the episodes which were running
// when the node stopped are known by the time that clients offer their hot keys.
func (n *Node) startHistory() {
	opened, done := context.WithTimeout(n.ctx, historyTimeout)
	n.workers.Go(func() {
		n.history.Run(n.ctx, func(running map[string][]*pb.StoredEpisode) {
			n.hub.Resume(running)
			done()
		})
	})
	<-opened.Done()
}

func (n *Node) served(err error) {
	if err != nil && !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, grpc.ErrServerStopped) {
		n.cancel(err)
	}
}

func (n *Node) bind() error {
	config := n.config
	grpcAt, grpcErr := bindAddress("--listen", config.Listen)
	httpAt, httpErr := bindAddress("--http", config.HTTP)
	gossipAt, gossipErr := bindAddress("--gossip", config.Gossip)
	err := errors.Join(grpcErr, httpErr, gossipErr)
	if err != nil {
		return err
	}
	if err := config.checkExposure(grpcAt, httpAt, gossipAt); err != nil {
		return err
	}
	if n.grpcListener, err = n.listen(grpcAt); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if n.httpListener, err = n.listen(httpAt); err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	if secure := n.guard.ServerTLS(); secure != nil {
		n.httpListener = tls.NewListener(n.httpListener, secure)
	}
	advertise, _ := netip.ParseAddrPort(config.GossipAdvertise)
	if n.gossip, err = gossip.Listen(gossipAt, advertise, config.Logger); err != nil {
		return fmt.Errorf("--gossip: %w", err)
	}
	n.closers = append(n.closers, n.gossip.Close)

	if n.address = config.Advertise; n.address == "" {
		host := grpcAt.Addr()
		if host.IsUnspecified() {
			host = n.gossip.Address().Addr()
		}
		n.address = netip.AddrPortFrom(host, uint16(n.grpcListener.Addr().(*net.TCPAddr).Port)).String()
	}
	return nil
}

func (n *Node) listen(at netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", at.String())
	if err == nil {
		n.closers = append(n.closers, func() error {
			_ = listener.Close() // its server has closed it, if it got that far
			return nil
		})
	}
	return listener, err
}

// Addr returns the gRPC address that clients dial.
func (n *Node) Addr() string { return n.address }

// GossipAddr returns the address that other nodes join.
func (n *Node) GossipAddr() string { return n.gossip.Address().String() }

// HTTPAddr returns the address that HTTP is served on.
func (n *Node) HTTPAddr() string { return n.httpListener.Addr().String() }

// WaitReady waits until the node serves, and sees exactly that many live nodes.
func (n *Node) WaitReady(ctx context.Context, nodes int) error {
	for {
		state := n.cluster.State()
		if n.ctx.Err() != nil {
			return fmt.Errorf("node %s has stopped: %w", n.config.Name, context.Cause(n.ctx))
		}
		if state.Serving && len(state.View.Owners) == nodes && len(state.Live) == nodes {
			return nil
		}
		if !clock.Sleep(ctx, 5*time.Millisecond) {
			return fmt.Errorf("node %s sees %d of %d nodes (serving: %t): %w", n.config.Name, len(state.View.Owners), nodes, state.Serving, ctx.Err())
		}
	}
}

// Done is closed when the node stops, or fails by itself. Close then says why.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Close hands the node's keys to its peers, and stops it within a few seconds.
// The node stays in the roster until it is forgotten.
func (n *Node) Close() error { return n.stop(true) }

// Kill stops the node as a crash would, with no word to its peers. It is for tests.
func (n *Node) Kill() error { return n.stop(false) }

func (n *Node) stop(graceful bool) (err error) {
	n.stopped.Do(func() {
		if err = context.Cause(n.ctx); err == nil && graceful {
			n.cluster.HandOver()
			n.drain()
		}
		n.cancel(nil)
		err = errors.Join(err, n.gossip.Close())
		n.workers.Wait()
		err = errors.Join(err, n.release())
	})
	return err
}

func (n *Node) release() (err error) {
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
