package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client/internal/writes"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const maxCaches = 256

// cacheHandle is a Cache as its client sees it, whatever the type of its values.
type cacheHandle struct {
	cacheControl
	cacheCounters
	prefix string
}

type cacheControl interface {
	// admit lets the cache keep a key, and expel undoes that.
	admit(*hotKey)
	expel(key string)
	// discard drops values and loads in flight. Keys of other caches are no harm.
	discard(keys, prefixes []string)
	open(*writes.Ledger)
	loadFigures() (uint64, time.Duration)
}

func (c *Client) cacheFor(key string) *cacheHandle {
	for _, cache := range *c.caches.Load() {
		if strings.HasPrefix(key, cache.prefix) {
			return cache
		}
	}
	return nil
}

func (c *Client) register(cache *cacheHandle, target writes.Target) (err error) {
	defer func() {
		if err == nil && (len(target.Tiers) > 0 || target.AgainAfter > 0) {
			ctx, cancel := context.WithTimeout(c.ctx, time.Second)
			defer cancel()
			for _, s := range c.routes.Load().all {
				_ = s.Sync(ctx)
			}
		}
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	caches := *c.caches.Load()
	if len(caches) == maxCaches {
		return fmt.Errorf("hotkey: a client has at most %d caches", maxCaches)
	}
	for _, other := range caches {
		if strings.HasPrefix(cache.prefix, other.prefix) || strings.HasPrefix(other.prefix, cache.prefix) {
			return fmt.Errorf("hotkey: the prefix %q overlaps %q, which another cache of this client serves", cache.prefix, other.prefix)
		}
	}
	cache.open(c.writer.Open(target))
	caches = append(slices.Clone(caches), cache)
	c.caches.Store(&caches)
	for _, h := range c.hotList {
		if strings.HasPrefix(h.key, cache.prefix) {
			h.cache = cache
			c.applyRule(h)
		}
	}
	for _, n := range c.fleet.nodes {
		if n.session != nil {
			c.announceTiers(n.session)
		}
	}
	return nil
}

func (c *Client) announceTiers(s *session) {
	if tiers := c.writer.Tiers(); len(tiers.GetTiers()) > 0 {
		s.Send(&pb.Up{Body: &pb.Up_Tiers{Tiers: tiers}})
	}
}
