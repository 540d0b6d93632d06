package client

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hotkey/hotkey/client/internal/core"
	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/store"
)

// backgroundBatch is how many fills and refreshes share one call of LoadMany.
const backgroundBatch = 100

// NewCache adds a cache to a client, until either is closed. A cache with tiers
// waits, for up to a second, until the linked nodes know of them.
func NewCache[V any](client *Client, config CacheConfig[V]) (*Cache[V], error) {
	if client == nil {
		return nil, errors.New("hotkey: the client is nil")
	}
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("hotkey: CacheConfig: %w", err)
	}
	c := newCache(client, config.withDefaults())
	if err := client.core.Caches.Add(c.handle); err != nil {
		return nil, err
	}
	client.writer.Open(c.tiers.owed)
	c.announceTiers()
	client.core.Hot.Readmit(config.Prefix)
	return c, nil
}

func newCache[V any](client *Client, config CacheConfig[V]) *Cache[V] {
	c := &Cache[V]{client: client, config: config, scale: newScale(config.Weigh), origin: &origin[V]{clock: client.clock, load: config.Load, loadMany: config.LoadMany}}
	owed := client.writer.NewLedger(config.target())
	owed.Unheard = func() bool { return c.closed.Load() || client.core.Holds.Starting(client.clock.Now()) }
	c.tiers = newChain(config, owed, c.origin.fetch)

	memory := store.Config{
		Clock: client.clock, Holds: client.core.Holds,
		TTL: config.TTL, NotFoundTTL: config.NotFoundTTL, ServeStale: config.ServeStale,
		MaxEntries: config.MaxEntries, MaxBytes: config.MaxBytes, MaxUnattended: config.MaxBackgroundLoads,
	}
	memory.OnCramped = sync.OnceFunc(func() {
		client.logger.Warn("hotkey: values are so large that few fit in the cache; raise MaxBytes, or set Weigh if they share memory",
			"prefix", config.Prefix, "MaxBytes", config.MaxBytes)
	})
	if config.Keep == KeepAll {
		memory.KeepsCold = client.core.Cacheable
	}
	c.store = store.New[V](memory)
	c.runner = &loads.Runner[V]{
		Identity: &c.origin.id, Store: c.store, Clock: client.clock, Timeout: config.LoadTimeout, Fetch: c.fetch, Overloaded: ErrOverloaded,
	}
	if client.tracer != nil {
		traced(c.runner, client.tracer, config)
	}

	pool := loads.BackgroundConfig{
		Workers: config.MaxBackgroundLoads, BatchSize: 1, FillRate: float64(config.FillRate), Started: client.core.Holds.Started(),
		Clients: func() uint32 { return client.core.Router.Routes().Pace.Clients },
	}
	if config.LoadMany != nil {
		pool.BatchSize = backgroundBatch
	}
	c.background = loads.NewBackground(c.runner, pool)
	c.store.OnRefresh = c.background.Refresh

	c.handle = &core.Cache{Prefix: config.Prefix, Store: c.store, Figures: c.figures, Close: c.empty}
	if !config.FillOnRead {
		c.handle.Fill = c.background.Fill
	}
	return c
}

// Close drops the cache's values, and frees its prefix for another cache.
// Afterwards it loads on every read. Closing the client does as much.
func (c *Cache[V]) Close() {
	c.empty()
	c.client.reads.Gather() // its last hits
	c.client.core.Caches.Remove(c.handle)
	c.client.writer.Close(c.tiers.owed)
	c.announceTiers()
}

func (c *Cache[V]) empty() {
	c.closed.Store(true)
	c.store.Close()
	c.background.Close()
	c.runner.Close()
}

func (c *Cache[V]) announceTiers() {
	if len(c.config.Tiers) > 0 || c.config.InvalidateAgainAfter > 0 {
		c.client.core.AnnounceTiers(c.client.ctx)
	}
}
