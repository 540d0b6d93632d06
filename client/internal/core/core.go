// Package core joins a client's passive parts: it applies each link's messages,
// in order, to the leases, the routes, the hot set and the caches. The SDK and the
// simulation both drive it.
//
// Locks come in this order: the hot set, a cache's background loads, its store,
// the hold table, a link's queue. The router's is never held with another.
package core

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/hold"
	"github.com/hotkey/hotkey/client/internal/hotset"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// syncTimeout bounds the wait for nodes to take in a client's new wishes.
const syncTimeout = time.Second

// Config configures a Core.
type Config struct {
	App        string
	Standalone bool
	Rules      *detector.Rules
	Clock      clock.Clock
	// Tiers describes the caches' tiers, and Delete starts a delete from them for another writer.
	Tiers  func() *pb.Tiers
	Delete func(request *pb.Deletion, answer func(error))
	// Missed hears that such requests may have passed the client by.
	Missed func()
}

// Core is one client's state.
type Core struct {
	Router *fleet.Router
	Holds  *hold.Table
	Hot    *hotset.Set
	Caches Caches
	config Config

	// wishing orders what the links are told of the client's tiers and watchers.
	wishing  sync.Mutex
	links    map[*fleet.Link]struct{}
	watchers int
}

// New returns the state of a client that has no link yet.
func New(config Config) *Core {
	c := &Core{config: config, Router: fleet.NewRouter(config.Clock, config.Rules), Holds: hold.NewTable(), links: map[*fleet.Link]struct{}{}}
	if config.Standalone {
		c.Holds = hold.Alone()
	}
	c.Hot = hotset.New(hotset.Config{App: config.App, Standalone: config.Standalone, Clock: config.Clock, Routes: c.Router.Routes, Caches: &c.Caches})
	return c
}

// Cacheable reports whether a key's rule lets it be kept.
func (c *Core) Cacheable(key string) bool {
	return detector.Countable(key) && c.Router.Routes().Rules.Match(key).Mode == detector.ModeCache
}

// Discard drops values, and loads in flight, from this client's caches.
func (c *Core) Discard(keys, prefixes []string) {
	for _, cache := range c.Caches.All() {
		cache.Store.Discard(keys, slices.DeleteFunc(slices.Clone(prefixes), func(prefix string) bool {
			return !strings.HasPrefix(prefix, cache.Prefix) && !strings.HasPrefix(cache.Prefix, prefix)
		}))
	}
	c.Hot.Invalidated(keys, prefixes)
}

// AnnounceTiers tells the nodes of a change among the tiers, and waits briefly for them.
func (c *Core) AnnounceTiers(ctx context.Context) {
	c.tellAll(func() *pb.Up { return tiersMessage(c.config.Tiers()) })
	c.sync(ctx)
}

// Watch is Hot.Watch, with the nodes asked for every invalidation of a hot key meanwhile.
func (c *Core) Watch(ctx context.Context, yield func(hotset.Event) bool) {
	count := func(change int) {
		c.tellAll(func() *pb.Up {
			c.watchers += change
			return watchingMessage(c.watchers > 0)
		})
	}
	count(1)
	defer count(-1)
	c.sync(ctx)
	c.Hot.Watch(ctx, yield)
}

func (c *Core) tellAll(wish func() *pb.Up) {
	c.wishing.Lock()
	defer c.wishing.Unlock()
	message := wish()
	for link := range c.links {
		link.Send(message)
	}
}

func (c *Core) sync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	_ = c.Router.Routes().Sync(ctx) // a node that does not answer is about to lose its link
}

// Open returns the session of a new link, which has queued all that the node needs to know.
func (c *Core) Open(ctx context.Context, hello *pb.Hello) fleet.Session {
	link := fleet.NewLink(ctx, c.config.Clock, c.Holds, hello, c.describe)
	c.wishing.Lock()
	defer c.wishing.Unlock()
	c.links[link] = struct{}{}
	if tiers := c.config.Tiers(); len(tiers.GetTiers()) > 0 {
		link.Send(tiersMessage(tiers))
	}
	if c.watchers > 0 {
		link.Send(watchingMessage(true))
	}
	return &session{core: c, link: link}
}

func (c *Core) describe(ping *pb.Ping) {
	figures := c.Caches.Figures()
	ping.Hits, ping.Misses, ping.Leased = figures.Hits, figures.Misses, c.Holds.Whole()
	if term := c.Holds.ShortestTerm(); term < lease.Term {
		ping.ShortLease = durationpb.New(term)
	}
}

func tiersMessage(tiers *pb.Tiers) *pb.Up { return &pb.Up{Body: &pb.Up_Tiers{Tiers: tiers}} }

func watchingMessage(watching bool) *pb.Up { return &pb.Up{Body: &pb.Up_Watching{Watching: watching}} }
