package cluster

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/gossip"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	refollowAfter  = 100 * time.Millisecond
	warnUnfollowed = 10 * time.Second
)

// peer is another node that gossip holds to be alive.
type peer struct {
	gossip.Peer
	client pb.PeerServiceClient
	stop   context.CancelFunc
	done   chan struct{}

	// What it last said. The cluster's lock guards these.
	standing lease.Standing
	serving  bool
	initial  map[string]*pb.RuleSet
}

// syncPeers follows exactly the nodes that are alive.
func (c *Cluster) syncPeers(ctx context.Context) {
	alive := c.config.Gossip.Peers()
	for id, p := range c.State().peers {
		if alive[id] != p.Peer {
			p.stop()
			<-p.done // its last word must come before its successor's first
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.peers {
		if alive[id] != p.Peer {
			delete(c.peers, id)
		}
	}
	for id, found := range alive {
		if c.peers[id] == nil {
			c.connect(ctx, found)
		}
	}
	c.commit()
	c.chooseInitialRules()
}

func (c *Cluster) connect(ctx context.Context, to gossip.Peer) {
	var socket lastSocket
	conn, err := grpc.NewClient("passthrough:///"+to.Address, append([]grpc.DialOption{
		grpc.WithNoProxy(),
		grpc.WithContextDialer(socket.dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxAnswerBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: refollowAfter, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: c.config.HandshakeTimeout,
		}),
	}, c.config.DialOptions...)...)
	if err != nil {
		c.log.Error("cannot dial a peer", "peer", to.Name, "address", to.Address, "error", err)
		return
	}
	p := &peer{Peer: to, client: pb.NewPeerServiceClient(conn), done: make(chan struct{})}
	ctx, p.stop = context.WithCancel(ctx)
	c.peers[to.ID] = p
	c.workers.Go(func() {
		defer close(p.done)
		defer conn.Close()
		defer socket.close()
		c.keepFollowing(ctx, p)
	})
}

// lastSocket is the socket under the connection to a peer, which is closed first. gRPC would wait up
// to 5 s to say goodbye to a peer that is cut off, and its partitions would get no new owner meanwhile.
type lastSocket struct{ atomic.Pointer[net.Conn] }

func (s *lastSocket) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err == nil {
		s.Store(&conn)
	}
	return conn, err
}

func (s *lastSocket) close() {
	if conn := s.Load(); conn != nil {
		_ = (*conn).Close()
	}
}

func (c *Cluster) serves(p *peer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return p.serving
}

func (c *Cluster) keepFollowing(ctx context.Context, p *peer) {
	quietUntil := time.Now().Add(warnUnfollowed)
	for {
		heard, err := c.follow(ctx, p)
		if heard {
			c.config.Hub.SetFollowing(p.ID, false)
			c.update(func() { c.replica.Lose(p.ID) })
		} else if c.serves(p) {
			// Its process is gone. Gossip would take so long to say so that clients'
			// values ran out before their keys had new owners, and were loaded twice.
			c.update(func() { p.serving = false })
		}
		if overdue := time.Now().After(quietUntil); heard || overdue {
			quietUntil = time.Now().Add(warnUnfollowed)
			if !heard && !errors.Is(err, errRival) {
				c.log.Warn("a peer gossips, but does not answer at its advertised address", "peer", p.Name, "address", p.Address, "error", err)
			}
		}
		if !clock.Sleep(ctx, refollowAfter) {
			return
		}
	}
}
