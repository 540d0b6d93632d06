package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const maxCaches = 256

// cacheHandle is a Cache as its client sees it, whatever the type of its values.
type cacheHandle struct {
	cacheControl
	cacheCounters
	prefix     string
	tiered     bool
	againAfter time.Duration
}

type cacheControl interface {
	// admit lets the cache keep a key, and expel undoes that.
	admit(*hotKey)
	expel(key string)
	// discard drops values and loads in flight. Keys of other caches are no harm.
	discard(keys, prefixes []string)
	// deleteFromTiers deletes the keys, or all the cache's keys.
	deleteFromTiers(ctx context.Context, keys []string, all bool) error
}

func (h *cacheHandle) own(keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, h.prefix) })
}

func (c *Client) cacheFor(key string) *cacheHandle {
	for _, cache := range *c.caches.Load() {
		if strings.HasPrefix(key, cache.prefix) {
			return cache
		}
	}
	return nil
}

func (c *Client) register(cache *cacheHandle) error {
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
	caches = append(slices.Clone(caches), cache)
	c.caches.Store(&caches)
	for _, h := range c.hotList {
		if strings.HasPrefix(h.key, cache.prefix) {
			h.cache = cache
			c.applyRule(h)
		}
	}
	for _, n := range c.fleet.nodes {
		if n.session != nil && cache.tiered {
			c.announceTiers(n.session)
		}
	}
	return nil
}

// announceTiers lets a node refuse invalidations that would skip a tier.
func (c *Client) announceTiers(s *session) {
	var tiered []string
	for _, cache := range *c.caches.Load() {
		if cache.tiered {
			tiered = append(tiered, cache.prefix)
		}
	}
	if len(tiered) > 0 {
		s.Send(&pb.Up{Body: &pb.Up_Tiered{Tiered: wire.PackKeys(tiered)}})
	}
}
