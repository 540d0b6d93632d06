package client

import (
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// localMemory caps the client's own window table, which grows only when it is used.
	localMemory = 32 << 20
	// An owner that is in reach does not push the invalidations of keys that it
	// has not announced, so those stop being cached after this long.
	adoptionTime = 150 * time.Millisecond
	// They stay hot for at least this long, in case the owner is just slow.
	orphanGrace = 2 * time.Second
)

// orphan is the state of a hot key that no link claims.
type orphan struct {
	since     time.Duration
	announcer run // zero if the client found the key by itself
	offeredTo *session
	// The link to its owner, or nil, and since when. A key can move to a node that
	// has long been linked, and that node needs its own time to adopt it.
	owner      *session
	ownerSince time.Duration
}

// countAlone counts a cold key in standalone mode, where the read that reaches
// the threshold already finds the key hot.
func (c *Client) countAlone(key string) *hotKey {
	now := c.clock.Now()
	sightings := c.local.Count(now, []detector.Access{{Key: key, Count: 1}}, nil)
	if len(sightings) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.follow(c.local.Judge(now, sightings))
	return c.hot.Get(key)
}

// follow acts on the decisions of a standalone client's detector.
func (c *Client) follow(changes []detector.Change) {
	for _, change := range changes {
		if h := c.hot.Get(change.Key); h != nil && !change.Hot {
			c.cool(h)
		} else if h == nil && change.Hot && c.ctx.Err() == nil {
			c.heatUp(change.Key, nil)
		}
	}
}

// countLocally counts reads that could not be reported, against this client's
// share of each threshold.
func (c *Client) countLocally(report []detector.Access) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	if basis := (localBasis{c.rules.Load(), c.pace.Load().clients}); basis != c.localBasis {
		c.localBasis = basis
		c.local.SetRules(now, basis.share())
	}
	c.local.Add(now, report)
	nudge(c.busy)
}

// localBasis is what the local detector's rules were made from.
type localBasis struct {
	rules   *detector.Rules
	clients uint32
}

func (b localBasis) share() *detector.Rules {
	return b.rules.WithThresholds(func(threshold uint32) uint32 {
		// At a share of one read, every key would be hot.
		return min(threshold, max(2, (threshold-1)/b.clients+1))
	})
}

func (c *Client) reviewLocal(now time.Duration, sweep bool) {
	changes := c.local.Cool(now)
	if sweep {
		changes = append(changes, c.local.Sweep(now)...)
	}
	if c.config.Standalone {
		c.follow(changes)
		return
	}
	routes, rules := c.routes.Load(), c.rules.Load()
	for key := range c.local.Hot() {
		owner := routes.to(key)
		abandoned := owner.session == nil && now-owner.since >= lease.Term
		if abandoned && !c.IsHot(key) && rules.Match(key).Mode != detector.ModeIgnore && c.ctx.Err() == nil {
			c.heatUp(key, nil).orphan.since = now
		}
	}
}

// reviewOrphan keeps a key hot and cached while its owner is out of reach. Once
// the owner is back the key stays hot, uncached, for as long as its reads need
// to convince the owner.
func (c *Client) reviewOrphan(h *hotKey, now time.Duration, offers map[*session][]string) {
	owner, wasAnnounced := c.routes.Load().to(h.key), h.orphan.announcer != run{}
	if h.orphan.owner != owner.session {
		h.orphan.owner, h.orphan.ownerSince = owner.session, now
	}
	var stays bool
	if owner.session == nil {
		h.withheld = false
		stays = c.local.IsHot(h.key) || wasAnnounced && now-max(h.lastRead, h.orphan.since) < max(h.rule.Hold, orphanGrace)
	} else {
		waited := now - h.orphan.ownerSince
		h.withheld = waited >= adoptionTime
		// Reads prove nothing for a pin: its owner has the pin, or knows that it is gone.
		stillRead := !h.pinned && now-h.lastRead < min(h.rule.Window, h.rule.Hold)
		stays = waited < orphanGrace || stillRead && waited < orphanGrace+h.rule.Window
		// The run that announced the key would still have it, had it not cooled.
		if wasAnnounced && !h.pinned && h.orphan.offeredTo != owner.session && h.orphan.announcer != owner.session.run() {
			h.orphan.offeredTo = owner.session
			offers[owner.session] = append(offers[owner.session], h.key)
		}
	}
	if stays && h.rule.Mode != detector.ModeIgnore {
		c.applyRule(h)
	} else {
		c.cool(h)
	}
}

func sendOffers(offers map[*session][]string) {
	for s, keys := range offers {
		for page := range wire.Pages(keys) {
			s.Send(&pb.Up{Body: &pb.Up_Offer{Offer: wire.PackKeys(page)}})
		}
	}
}
