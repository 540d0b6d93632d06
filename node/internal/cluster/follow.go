package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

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
		if c.yieldsName(frame.GetNews()) {
			return heard, errRival
		}
		if !heard {
			heard = true
			c.config.Hub.SetFollowing(p.ID, true)
		}
		if err := c.hearFrame(p, frame.GetNews()); err != nil {
			c.log.Error("cannot follow a peer", "peer", p.Name, "error", err)
			clock.Sleep(ctx, warnUnfollowed)
			return heard, err
		}
	}
}

// hearFrame commits once for the whole frame, as each commit may write the disk.
// It fails on a record that it cannot keep: to pass over one and go on would
// be to vote without it.
func (c *Cluster) hearFrame(p *peer, frame []*pb.News) error {
	var own []*pb.News
	for _, news := range frame {
		var err error
		switch body := news.GetBody().(type) {
		case *pb.News_Record:
			if err := checkRules(body.Record.GetApp(), body.Record.GetRules()); err != nil {
				return fmt.Errorf("its record of app %.140q: %w", body.Record.GetApp(), err)
			}
			own = append(own, news)
		case *pb.News_Standing, *pb.News_Election:
			own = append(own, news)
		case *pb.News_InitialRules:
			err = c.hearInitialRules(p, news.GetApp(), body.InitialRules)
		default:
			err = c.config.Hub.Hear(p.ID, news)
		}
		if err != nil {
			c.log.Warn("passed over a peer's news", "peer", p.Name, "error", err)
		}
	}
	if len(own) > 0 {
		c.update(func() {
			for _, news := range own {
				c.hear(p, news)
			}
		})
	}
	return nil
}

func (c *Cluster) hear(p *peer, news *pb.News) {
	c.replica.Hear(p.ID, news)
	if said := news.GetStanding(); said != nil {
		p.standing = lease.Standing{ID: p.ID, Admitted: said.GetAdmitted(), Roster: wire.DecodeRoster(said.GetRoster()), Unstored: said.GetUnstored()}
		p.serving = said.GetAdmitted() && !said.GetStandby()
		c.metCluster = c.metCluster || said.GetAdmitted()
	}
}

func (c *Cluster) hearInitialRules(p *peer, app string, rules *pb.RuleSet) error {
	if err := checkRules(app, rules); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.initial == nil {
		p.initial = map[string]*pb.RuleSet{}
	}
	p.initial[app] = rules
	c.chooseInitialRules()
	return nil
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
	c.addFollower(queue)
	defer c.config.Hub.Followers.Remove(queue)
	c.config.Hub.Snapshot(queue)
	return queue.Serve(func(news []*pb.News) error { return stream.Send(&pb.FollowResponse{News: news}) })
}

func (c *Cluster) addFollower(queue *outbox.Queue[*pb.News]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue.Stream(slices.Values(c.replica.Snapshot()))
	for app, rules := range c.config.InitialRules {
		queue.Push(&pb.News{App: app, Body: &pb.News_InitialRules{InitialRules: rules}})
	}
	queue.Push(c.told)
	c.config.Hub.Followers.Add(queue)
}
