package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client/internal/link"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// session is one link to a node, and what the node has said on it.
// The client's lock guards all but the link and the id.
type session struct {
	*link.Link
	id           string
	node         *node
	view         *lease.View
	rules        *detector.Rules
	rulesVersion uint64
	pace         *pace
	synced       bool // it has delivered its hot set
	demanded     bool // the node holds some demand of this client
}

// run names one run of a node, which remembers the keys that it announced.
type run struct {
	id         string
	generation uint64
}

func (s *session) run() run { return run{s.id, s.view.Node(s.id).Generation} }

// runSession runs one link to its end, and reports whether it ever worked.
func (c *Client) runSession(ctx context.Context, n *node) (worked bool) {
	c.mu.Lock()
	hello := &pb.Hello{App: c.config.App, Cluster: c.fleet.cluster, NodeId: n.ID, ClientName: c.config.Name}
	s := &session{Link: link.New(ctx, hello, c.ping), id: n.ID, node: n}
	address := n.Address
	c.mu.Unlock()

	err := s.Run(c.dialer(), address, func(messages []*pb.Down) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if ctx.Err() != nil {
			return ctx.Err() // another session may have taken this one's place
		}
		for _, message := range messages {
			if err := c.apply(s, message); err != nil {
				return err
			}
		}
		return nil
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil {
		n.problem = err
	}
	if n.session == s {
		n.session = nil
		if s.synced {
			n.since = c.clock.Now()
		}
		c.fleet.holder.Break(s.id)
		c.lease.Store(c.fleet.holder.Lease())
		c.dropClaims(s, func(string) bool { return true })
		c.reroute()
	}
	return s.synced
}

func (c *Client) ping() *pb.Ping {
	ping := &pb.Ping{Sent: int64(c.clock.Now()), Leased: c.lease.Load() != nil}
	for _, cache := range *c.caches.Load() {
		ping.Hits += cache.hits.Load()
		ping.Misses += cache.misses.Load()
	}
	return ping
}

func (c *Client) apply(s *session, message *pb.Down) error {
	if s.view == nil && message.GetView() == nil {
		return errors.New("the node did not begin with its view")
	}
	switch body := message.GetBody().(type) {
	case *pb.Down_View:
		return c.showView(s, body.View)
	case *pb.Down_Rules:
		rules, err := wire.DecodeRules(body.Rules.GetRules())
		if err != nil {
			return err
		}
		s.rules, s.rulesVersion = rules, body.Rules.GetVersion()
		c.chooseRules()
	case *pb.Down_Pace:
		s.pace = &pace{max(1, body.Pace.GetClients()), body.Pace.GetInterval().AsDuration(), body.Pace.GetEarlyShare()}
		c.choosePace()
	case *pb.Down_Hot:
		keys, err := wire.UnpackKeys(body.Hot)
		c.claim(s, keys, body.Hot.GetPinned())
		return err
	case *pb.Down_Cooled:
		keys, err := wire.UnpackKeys(body.Cooled)
		c.unclaim(s, keys)
		return err
	case *pb.Down_Invalidate:
		c.discard(wire.Strings(body.Invalidate.GetKeys()), wire.Strings(body.Invalidate.GetPrefixes()))
	case *pb.Down_Delete:
		if c.ctx.Err() == nil {
			c.workers.Go(func() {
				outcome := &pb.Outcome{Id: body.Delete.GetId()}
				if err := c.writer.Delete(c.ctx, body.Delete); err != nil {
					outcome.Error = strings.ToValidUTF8(err.Error(), "?")
				}
				s.Send(&pb.Up{Body: &pb.Up_Deleted{Deleted: outcome}})
			})
		}
	case *pb.Down_Pong:
		c.fleet.holder.Pong(s.id, time.Duration(body.Pong))
		c.lease.Store(c.fleet.holder.Lease())
		if !s.synced {
			s.synced, s.node.since = true, c.clock.Now()
			c.reroute()
		}
	case *pb.Down_Shares:
		shares, err := wire.DecodeAmounts(body.Shares)
		c.grantShares(shares)
		return err
	}
	return nil
}

func (c *Client) showView(s *session, encoded *pb.View) error {
	view, err := wire.DecodeView(encoded)
	if err != nil {
		return err
	}
	if known := c.routes.Load().view; view.Equal(known) {
		view = known // one table for all links
	}
	if s.view == nil {
		s.node.session = s
		c.announceTiers(s)
	}
	s.view = view
	// No lease may begin until the claims fit the new view.
	c.lease.Store(nil)
	c.dropClaims(s, func(key string) bool { return view.Owner(key) != s.id })
	c.fleet.holder.Show(s.id, view)
	c.lease.Store(c.fleet.holder.Lease())
	c.reroute()
	return nil
}

// chooseRules takes the newest rules that any linked node has sent.
func (c *Client) chooseRules() {
	var newest *session
	for _, n := range c.fleet.nodes {
		s := n.session
		if s == nil || s.rules == nil {
			continue
		}
		if newest == nil || cmp.Or(cmp.Compare(s.rulesVersion, newest.rulesVersion), cmp.Compare(s.id, newest.id)) > 0 {
			newest = s
		}
	}
	if newest != nil && !slices.Equal(newest.rules.List(), c.rules.Load().List()) {
		c.rules.Store(newest.rules)
		for _, h := range c.hotList {
			c.applyRule(h)
		}
	}
}

// choosePace goes by the linked node that has the most clients. One that has
// just started, or that few can reach, knows only a part of the fleet.
func (c *Client) choosePace() {
	var fullest *pace
	for _, n := range c.fleet.nodes {
		s := n.session
		if s == nil || s.pace == nil {
			continue
		}
		if fullest == nil || cmp.Or(cmp.Compare(s.pace.clients, fullest.clients), cmp.Compare(s.pace.interval, fullest.interval)) > 0 {
			fullest = s.pace
		}
	}
	if fullest != nil {
		c.pace.Store(fullest)
	}
}
