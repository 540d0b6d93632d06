package core

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// session applies one link's messages. Each has taken full effect before the
// next begins, so a pong proves that every earlier invalidation has.
type session struct {
	core   *Core
	link   *fleet.Link
	view   *lease.View
	synced bool
}

func (s *session) Link() *fleet.Link { return s.link }

func (s *session) Apply(frame *pb.LinkResponse) error {
	s.link.Holds.Hear(frame.GetInvalidations())
	for _, message := range frame.GetMessages() {
		if s.view == nil && message.GetView() == nil {
			return errors.New("the node did not begin with its view")
		}
		if err := s.apply(message); err != nil {
			return err
		}
	}
	if s.core.Holds.HearsAgain() {
		s.core.config.Missed()
	}
	s.link.Applied(frame.GetMessages())
	return nil
}

func (s *session) apply(message *pb.Down) error {
	c := s.core
	switch body := message.GetBody().(type) {
	case *pb.Down_Invalidate:
		s.invalidate(body.Invalidate)
	case *pb.Down_Holds:
		return s.link.Holds.Answer(body.Holds)
	case *pb.Down_Pong:
		if s.link.Holds.Pong(time.Duration(body.Pong), c.config.Clock.Now()); !s.synced {
			s.synced = true
			c.Router.Synced(s.link)
		}
	case *pb.Down_Term:
		s.link.SetTerm(time.Duration(body.Term))
	case *pb.Down_View:
		return s.showView(body.View)
	case *pb.Down_Rules:
		return s.setRules(body.Rules)
	case *pb.Down_Pace:
		c.Router.SetPace(s.link, fleet.PaceOf(body.Pace))
	case *pb.Down_Hot:
		keys, err := wire.ListKeys(body.Hot)
		c.Hot.Claim(s.link, keys, body.Hot.GetRates(), body.Hot.GetPinned())
		return err
	case *pb.Down_Cooled:
		keys, err := wire.ListKeys(body.Cooled)
		c.Hot.Unclaim(s.link, keys)
		return err
	case *pb.Down_Shares:
		return s.grantShares(body.Shares)
	case *pb.Down_Delete:
		c.config.Delete(body.Delete, func(err error) {
			outcome := &pb.Outcome{Id: body.Delete.GetId()}
			if err != nil {
				outcome.Error = strings.ToValidUTF8(err.Error(), "?")
			}
			s.link.Send(&pb.Up{Body: &pb.Up_Deleted{Deleted: outcome}})
		})
	}
	return nil
}

func (s *session) invalidate(request *pb.Invalidation) {
	keys, prefixes := wire.Strings(request.GetKeys()), wire.Strings(request.GetPrefixes())
	held := request.GetAskHeld() && slices.ContainsFunc(s.core.Caches.All(), func(cache *Cache) bool {
		return cache.Store.HasAny(keys, prefixes)
	})
	if s.core.Discard(keys, prefixes); held {
		s.link.Send(&pb.Up{Body: &pb.Up_Held{Held: request.GetId()}})
	}
}

func (s *session) showView(encoded *pb.View) error {
	if err := wire.CheckProtocol("node", encoded.GetProtocol()); err != nil {
		return err
	}
	view, err := wire.DecodeView(encoded)
	if err != nil {
		return err
	}
	c, id := s.core, s.link.ID
	if known := c.Router.Routes().View; view.Equal(known) {
		view = known // one table for all links
	}
	s.view = view
	s.link.Holds.Show(view, c.config.Clock.Now())
	c.Router.Show(s.link, view)
	c.Hot.DropClaims(s.link, fleet.RunOf(id, view), func(key string) bool { return view.Owner(key) != id })
	return nil
}

func (s *session) setRules(set *pb.RuleSet) error {
	// A newer node may know more modes. Not caching is safe under any.
	for _, rule := range set.GetRules() {
		if _, known := pb.Mode_name[int32(rule.GetMode())]; !known {
			rule.Mode = pb.Mode_MODE_OBSERVE
		}
	}
	rules, err := wire.DecodeRules(set.GetRules())
	if err == nil {
		s.core.Router.SetRules(s.link, rules, set.GetVersion())
		s.core.followRules()
	}
	return err
}

// followRules acts on the router's choice of rules, if that has changed.
func (c *Core) followRules() {
	if c.Hot.ApplyRules() {
		for _, cache := range c.Caches.All() {
			cache.Store.Review()
		}
	}
}

func (s *session) grantShares(encoded *pb.Amounts) error {
	shares, err := wire.DecodeAmounts(encoded)
	for key, share := range shares {
		if k := s.core.Hot.Get(key); k != nil {
			if bucket := k.Bucket(); bucket != nil {
				bucket.Grant(s.core.config.Clock.Now(), share)
			}
		}
	}
	return err
}

func (s *session) End() {
	c := s.core
	c.wishing.Lock()
	delete(c.links, s.link)
	c.wishing.Unlock()
	if s.view == nil {
		return
	}
	s.link.Holds.Break(c.config.Clock.Now())
	c.Router.Remove(s.link)
	c.Hot.DropClaims(s.link, fleet.RunOf(s.link.ID, s.view), func(string) bool { return true })
	c.followRules()
}
