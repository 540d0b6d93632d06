package simulation

import (
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
)

const (
	silenceLimit   = 3 * time.Second
	longestBackoff = time.Second
)

type client struct {
	*process
	drift   float64 // the pace of its clock
	holder  lease.Holder
	links   [machines]*link
	retryAt [machines]time.Duration
	view    *lease.View // the last that any node sent
	// Values have no TTL here, so that only the protocol keeps them fresh.
	values, loads [keyCount]*value
}

type value struct {
	began time.Duration // its load, in true time
	stamp lease.Stamp
}

func newClient(w *world, host int) *client {
	c := &client{process: &process{world: w, host: host}, drift: 0.95 + w.Float64()/10, view: &lease.View{}}
	c.ticker(lease.PingInterval, c.ping)
	c.ticker(250*ms, c.dial)
	c.ticker(250*ms, c.sweep)
	c.ticker(100*ms, func() {
		for key := range keys {
			c.read(key)
		}
	})
	return c
}

func (c *client) clock() time.Duration { return time.Duration(float64(c.now) * c.drift) }

func (c *client) read(key int) {
	c.reads++
	switch v, load := c.values[key], c.loads[key]; {
	case v != nil && (v.stamp.Fresh(c.clock()) || !c.keeps(valuesExpire)):
		c.hits++
		if c.now-v.began > lease.Term*11/10 {
			c.leasedHits++
		}
		c.checkRead(c, key, v)
	case load != nil && (load.stamp.Fresh(c.clock()) || !c.keeps(joinOnlyFreshLoads)):
		c.checkRead(c, key, load)
	case c.cacheable(key) || !c.keeps(cacheOnlyAnnounced):
		c.load(key)
	}
}

// cacheable allows more than a real client does: any key at all may be taken
// for hot while there is no link to its owner.
func (c *client) cacheable(key int) bool { return c.announced(key) || c.linkToOwner(key) == nil }

func (c *client) load(key int) {
	v := &value{c.now, lease.NewStamp(c.clock(), c.holder.Lease(), c.announced(key))}
	c.loads[key] = v
	takes := c.upTo(80 * ms)
	if c.chance(0.02) {
		takes = c.upTo(8 * time.Second)
	}
	c.timer(takes, func() {
		if c.loads[key] != v {
			return
		}
		if !c.keeps(stampAtStart) {
			v.stamp = lease.NewStamp(c.clock(), c.holder.Lease(), c.announced(key))
		}
		c.values[key], c.loads[key] = v, nil
	})
}

func (c *client) discard(key int) {
	c.values[key] = nil
	if c.keeps(discardLoads) {
		c.loads[key] = nil
	}
}

// sweep drops what was cached without an owner, once the owner is back.
func (c *client) sweep() {
	for key := range keys {
		if !c.cacheable(key) && c.keeps(discardOrphans) && c.keeps(coolingDiscards) && c.keeps(cacheOnlyAnnounced) {
			c.discard(key)
		}
	}
}

func (c *client) announced(key int) bool {
	return slices.ContainsFunc(c.links[:], func(l *link) bool { return l != nil && l.claims[key] })
}

func (c *client) linkToOwner(key int) *link {
	if owner := c.view.Owner(keys[key]); owner != "" {
		if l := c.links[c.machineOf(owner).host]; l != nil && l.synced && l.node.id == owner {
			return l
		}
	}
	return nil
}

// dial links to the nodes that views name. With no link it tries a seed.
func (c *client) dial() {
	for _, l := range c.links {
		if l != nil && c.now-l.heard > silenceLimit {
			l.onBreak()
		}
	}
	if seeds := c.running(); len(seeds) > 0 && c.links == [machines]*link{} {
		c.connect(pick(c.world, seeds).machine)
	}
	for _, l := range c.links {
		if l != nil && l.view != nil {
			for _, entry := range l.view.Nodes {
				c.connect(c.machineOf(entry.Name))
			}
		}
	}
}

func (c *client) connect(m *machine) {
	n := m.node
	if n == nil || c.links[m.host] != nil || c.now < c.retryAt[m.host] {
		return
	}
	l := &link{client: c, node: n, heard: c.now}
	l.up, l.down = stream{from: c.process, to: n.process}, stream{from: n.process, to: c.process}
	c.links[m.host] = l
	sent := c.clock()
	l.up.send(func() { n.accept(l, sent) })
}

func (c *client) ping() {
	sent := c.clock()
	for _, l := range c.links {
		if l != nil {
			l.up.send(func() { l.node.pong(l, sent) })
		}
	}
}
