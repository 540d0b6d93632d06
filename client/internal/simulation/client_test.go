package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client/internal/core"
	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// client is the SDK with one cache, whose values have no TTL.
type client struct {
	*process
	core    *core.Core
	reads   *core.Reads
	store   *store.Store[int]
	links   []*connection
	readers []*reader
	loads   int
	// loadTime is the longest that a load takes.
	loadTime time.Duration
	// When one of its links last ended, and when it last lacked a lease.
	disturbed, unleased time.Duration
	whole               bool
}

// reader is a read that has missed.
type reader struct {
	start time.Duration
	reads []store.Read[int]
}

func (w *world) addClient(keepAll bool, capacity int) *client {
	c := &client{process: w.newProcess(fmt.Sprint("client-", len(w.clients))), loadTime: 30 * ms}
	at := clock.From(c.process)
	c.core = core.New(core.Config{App: app, Rules: detector.BuiltIn(), Clock: at, Tiers: func() *pb.Tiers { return nil }, Missed: func() {}})
	c.reads = core.NewReads(c.core)
	config := store.Config{
		Clock: at, Holds: c.core.Holds, TTL: time.Hour, NotFoundTTL: time.Hour, MaxEntries: capacity, MaxBytes: 1, MaxUnattended: 1,
	}
	if keepAll {
		config.KeepsCold = c.core.Cacheable
	}
	c.store = store.New[int](config)
	c.store.OnRefresh = c.background
	err := c.core.Caches.Add(&core.Cache{
		Store: c.store, Figures: func() core.Figures { return core.Figures{} },
		Fill: func(key string, _ float64) { c.background(c.store.Fill(key)) },
	})
	if err != nil {
		panic(err)
	}
	c.settle = c.flush
	ticks := 0
	c.every(100*ms, 100*ms, func() {
		ticks++
		c.reads.Gather()
		c.core.Hot.Review(ticks%10 == 0)
		c.reads.Send()
	})
	c.every(20*ms, 600*ms, c.keepLinked)
	w.clients = append(w.clients, c)
	return c
}

// keepLinked ends the silent links, and dials the nodes that it can know of.
func (c *client) keepLinked() {
	for _, conn := range c.links {
		if c.Now()-conn.heard > fleet.MaxSilence {
			conn.endAtClient()
		}
	}
	routes := c.core.Router.Routes()
	for _, s := range c.w.sites {
		n := s.node
		if n == nil || c.linkTo(n.id) != nil || !c.w.reaches(c.host, n.host) {
			continue
		}
		if len(routes.Links) == 0 || slices.ContainsFunc(routes.Roster, func(e lease.Entry) bool { return e.ID == n.id }) {
			c.links = append(c.links, c.dial(n))
		}
	}
}

func (c *client) linkTo(id string) *connection {
	for _, conn := range c.links {
		if conn.node.id == id && conn.session != nil {
			return conn
		}
	}
	return nil
}

func (c *client) flush() {
	c.readers = slices.DeleteFunc(c.readers, c.advance)
	c.links = slices.DeleteFunc(c.links, func(conn *connection) bool { return conn.session == nil })
	for _, conn := range c.links {
		conn.flushClient()
	}
	wasWhole := c.whole
	if c.whole = c.core.Holds.Whole(); !c.whole || !wasWhole {
		c.unleased = c.w.now
	}
}

// get is Cache.Get.
func (c *client) get(key string) {
	ledger := c.w.ledger
	result, hash, cold := c.store.Hit(key)
	if cold != nil {
		c.reads.ObserveKept(hash, key, cold)
	} else if result == nil {
		c.reads.Observe(ring.Hash(key), key)
	}
	if result != nil {
		ledger.hits++
		ledger.read(c, key, c.w.now, result.Value)
		return
	}
	c.readers = append(c.readers, &reader{c.w.now, []store.Read[int]{{Key: key}}})
}

// advance takes a reader as far as it can go, and reports whether it is done.
func (c *client) advance(r *reader) bool {
	read := &r.reads[0]
	if read.Waiting() && (read.Turn == nil || signal.Closed(read.Turn.Ready) || c.Now() >= read.Turn.Due) {
		for _, load := range c.store.Plan(r.reads, 0, nil) {
			load.Batch = unstoppable{}
			c.load(load)
		}
		if read.Waiting() {
			c.After(read.Turn.Due-c.Now()+time.Microsecond, func() {})
		}
	}
	switch {
	case read.Load != nil && signal.Closed(read.Load.Done):
		read.Result = read.Load.Result
	case read.Load != nil && c.w.chance(0.002):
		c.store.Leave(read.Load)
		return true
	}
	if read.Result != nil {
		c.w.ledger.read(c, read.Key, r.start, read.Result.Value)
	}
	return read.Result != nil
}

// unstoppable goes on with a load that nobody wants.
type unstoppable struct{}

func (unstoppable) Abandon() {}

// load reads the row at once, which leaves the most time for a write to overtake it.
func (c *client) load(load *store.Load[int]) {
	result := store.Result[int]{Value: c.w.ledger.versions[load.Key], Expires: clock.Forever, Refresh: clock.Forever}
	c.loads++
	took := c.Between(0, c.loadTime)
	if c.w.chance(0.5) {
		took /= 30
	}
	c.After(took, func() { c.store.Finish([]*store.Load[int]{load}, []store.Result[int]{result}) })
}

func (c *client) background(job store.Job[int]) {
	c.After(c.Between(0, 5*ms), func() {
		if load := c.store.Begin(job); load != nil {
			c.load(load)
		}
	})
}
