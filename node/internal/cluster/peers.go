package cluster

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/gossip"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	refollowAfter  = 100 * time.Millisecond
	warnUnfollowed = 10 * time.Second
)

var errRival = status.Error(codes.Unavailable, "another live node has this node's name")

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
	if c.commit() == nil {
		c.chooseInitialRules()
	}
}

func (c *Cluster) connect(ctx context.Context, to gossip.Peer) {
	conn, err := grpc.NewClient("passthrough:///"+to.Address, append([]grpc.DialOption{
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxAnswerBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: refollowAfter, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 2 * time.Second,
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
		c.keepFollowing(ctx, p)
	})
}

func (c *Cluster) keepFollowing(ctx context.Context, p *peer) {
	quietUntil := time.Now().Add(warnUnfollowed)
	for {
		heard, err := c.follow(ctx, p)
		if heard {
			c.config.Hub.SetFollowing(p.ID, false)
		}
		if overdue := time.Now().After(quietUntil); heard || overdue {
			quietUntil = time.Now().Add(warnUnfollowed)
			if !heard {
				c.log.Warn("a peer gossips, but does not answer at its advertised address", "peer", p.Name, "address", p.Address, "error", err)
			}
		}
		if !clock.Sleep(ctx, refollowAfter) {
			return
		}
	}
}

func (c *Cluster) follow(ctx context.Context, p *peer) (heard bool, err error) {
	if _, found := c.rival(); found {
		return false, errRival
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.client.Follow(ctx, &pb.FollowRequest{Cluster: c.Name(), NodeId: p.ID})
	if err != nil {
		return false, err
	}
	for {
		frame, err := stream.Recv()
		if err != nil {
			return heard, err
		}
		if !heard {
			heard = true
			c.config.Hub.SetFollowing(p.ID, true)
		}
		for _, news := range frame.GetNews() {
			if err := c.hear(p, news); err != nil {
				c.log.Warn("passed over a peer's news", "peer", p.Name, "error", err)
			}
		}
	}
}

func (c *Cluster) hear(p *peer, news *pb.News) error {
	if news.GetStanding() == nil && news.GetRecord() == nil && news.GetInitialRules() == nil {
		return c.config.Hub.Hear(p.ID, news)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch body := news.GetBody().(type) {
	case *pb.News_Standing:
		p.standing = lease.Standing{ID: p.ID, Admitted: body.Standing.GetAdmitted(), Roster: wire.DecodeRoster(body.Standing.GetRoster())}
		p.serving = body.Standing.GetAdmitted() && !body.Standing.GetStandby()
		return c.commit()
	case *pb.News_Record:
		return c.keepRecord(body.Record)
	default:
		_, err := wire.DecodeRules(news.GetInitialRules().GetRules())
		if err = errors.Join(err, wire.CheckName("app", news.GetApp())); err != nil {
			return err
		}
		if p.initial == nil {
			p.initial = map[string]*pb.RuleSet{}
		}
		p.initial[news.GetApp()] = news.GetInitialRules()
		c.chooseInitialRules()
		return nil
	}
}

// Follow streams this node's news to a peer. Records go before the standing, so
// that a node has every rule and pin by the time it is admitted.
func (c *Cluster) Follow(request *pb.FollowRequest, stream pb.PeerService_FollowServer) error {
	if err := c.Expects(request.GetCluster(), request.GetNodeId()); err != nil {
		return err
	}
	if _, found := c.rival(); found {
		return errRival
	}
	queue := outbox.New[*pb.News](stream.Context())
	defer queue.Close(nil)
	if err := c.addFollower(queue); err != nil {
		return err
	}
	defer c.config.Hub.Followers.Remove(queue)
	c.config.Hub.Snapshot(queue)
	return queue.Serve(func(news []*pb.News) error { return stream.Send(&pb.FollowResponse{News: news}) })
}

func (c *Cluster) addFollower(queue *outbox.Queue[*pb.News]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return c.broken
	}
	for _, record := range c.records {
		queue.Push(&pb.News{Body: &pb.News_Record{Record: record}})
	}
	for app, rules := range c.config.InitialRules {
		queue.Push(&pb.News{App: app, Body: &pb.News_InitialRules{InitialRules: rules}})
	}
	queue.Push(c.told)
	c.config.Hub.Followers.Add(queue)
	return nil
}
