package hotset

import (
	"time"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// orphanGrace is the least that an unclaimed key stays hot, in case its owner is just slow.
const orphanGrace = 2 * time.Second

// orphan is the wait of a hot key that no link claims.
type orphan struct {
	since     time.Duration
	announcer fleet.Run
	offeredTo *fleet.Link
	// The link to its owner, or nil, and since when. A key can move to a node that
	// has long been linked, and that node needs its own time to adopt it.
	owner      *fleet.Link
	ownerSince time.Duration
}

// DropClaims ends a link's claims on the keys that its node has lost, without cooling them.
func (s *Set) DropClaims(link *fleet.Link, announcer fleet.Run, lost func(key string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.Clock.Now()
	for k := range s.keys.all() {
		if k.claims.has(link) && lost(k.name) {
			own := k.edit()
			if own.claims = own.claims.without(link); own.claims == nil {
				own.state, s.orphans[k] = orphaned, &orphan{since: now, announcer: announcer}
				signal.Send(s.Busy)
			}
		}
	}
}

func (s *Set) reviewOrphans(now time.Duration) {
	routes, offers := s.config.Routes(), map[*fleet.Link][]string{}
	for k, o := range s.orphans {
		owner := routes.To(k.name)
		if !s.staysHot(k, o, owner.Link, now) {
			s.cool(k.hash(), k)
			continue
		}
		// The run that announced the key would still have it, had it not cooled.
		if owner.Link != nil && k.state == orphaned && !k.pinned && o.offeredTo != owner.Link && o.announcer != owner.Run {
			o.offeredTo = owner.Link
			offers[owner.Link] = append(offers[owner.Link], k.name)
		}
	}
	for link, keys := range offers {
		for page := range wire.Pages(keys) {
			link.Send(&pb.Up{Body: &pb.Up_Offer{Offer: wire.PackKeys(page)}})
		}
	}
}

// staysHot keeps a key that is read while its owner is out of reach. Once the owner
// is back, it keeps the key for as long as its reads need to convince the owner.
func (s *Set) staysHot(k *Key, o *orphan, owner *fleet.Link, now time.Duration) bool {
	if o.owner != owner {
		o.owner, o.ownerSince = owner, now
	}
	switch {
	case k.rule.Mode == detector.ModeIgnore:
		return false
	case owner == nil:
		return s.local.IsHot(k.name) || k.state == orphaned && now-max(k.readAt(), o.since) < max(k.rule.Hold, orphanGrace)
	}
	// Reads prove nothing for a pin: its owner has the pin, or knows that it is gone.
	waited, stillRead := now-o.ownerSince, !k.pinned && now-k.readAt() < min(k.rule.Window, k.rule.Hold)
	return waited < orphanGrace || stillRead && waited < orphanGrace+k.rule.Window
}
