package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/client/internal/tally"
)

const maxCaches = 256

// ErrClosed is the cause of what fails because the client is closed.
var ErrClosed = errors.New("hotkey: the client is closed")

// Cache is a cache as its client sees it, whatever the type of its values.
type Cache struct {
	Prefix string
	Store  Store
	// Front marks a cache of Redis replies. It may overlap the others, whose loaders may read through it.
	Front bool
	// Fill loads a hot key. It is nil for a cache that waits for a read.
	Fill    func(key string, reads float64)
	Figures func() Figures
	// Close drops the cache's values, and stops its background loads.
	Close func()
}

// Store is the part of a store.Store that does not depend on its values.
type Store interface {
	Admit(key string, meter *tally.Meter)
	Expel(key string)
	Discard(keys, prefixes []string)
	Review()
	HasAny(keys, prefixes []string) bool
}

// Figures describes a cache.
type Figures struct {
	store.Figures
	Misses, Loads uint64
	LoadTime      time.Duration
}

// Caches is a client's open caches. Reading it takes no lock.
type Caches struct {
	mu  sync.Mutex
	all atomic.Pointer[[]*Cache]
	// closed has the totals of the caches that have gone, so that none falls.
	closed Figures
	ended  bool
}

// All returns the caches. The caller must not change the list.
func (c *Caches) All() []*Cache {
	if all := c.all.Load(); all != nil {
		return *all
	}
	return nil
}

// Add adds a cache. Unless one of them is a front, no two prefixes may overlap.
func (c *Caches) Add(cache *Cache) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := c.All()
	if c.ended {
		return ErrClosed
	}
	if len(all) == maxCaches {
		return fmt.Errorf("hotkey: a client has at most %d caches", maxCaches)
	}
	if cache.Front { // first, so that a key is gone from it before another cache loads again
		c.all.Store(new(append([]*Cache{cache}, all...)))
		return nil
	}
	for _, other := range all {
		if !other.Front && (strings.HasPrefix(cache.Prefix, other.Prefix) || strings.HasPrefix(other.Prefix, cache.Prefix)) {
			return fmt.Errorf("hotkey: the prefix %q overlaps %q, which another cache of this client serves", cache.Prefix, other.Prefix)
		}
	}
	c.all.Store(new(append(slices.Clone(all), cache)))
	return nil
}

// Remove removes a cache that has been closed.
func (c *Caches) Remove(cache *Cache) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.All(), cache); i >= 0 {
		c.all.Store(new(slices.Delete(slices.Clone(c.All()), i, i+1)))
		c.closed = c.closed.plus(cache.Figures())
	}
}

// Close closes every cache, and refuses new ones.
func (c *Caches) Close() {
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	for _, cache := range c.All() {
		cache.Close()
	}
}

// Figures returns the sums of all caches, closed ones included.
func (c *Caches) Figures() Figures {
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := c.closed
	for _, cache := range c.All() {
		sum = sum.plus(cache.Figures())
	}
	return sum
}

func (f Figures) plus(g Figures) Figures {
	return Figures{
		store.Figures{Hits: f.Hits + g.Hits, LoadErrors: f.LoadErrors + g.LoadErrors, Cached: f.Cached + g.Cached, Bytes: f.Bytes + g.Bytes},
		f.Misses + g.Misses, f.Loads + g.Loads, f.LoadTime + g.LoadTime,
	}
}

func (c *Caches) Covers(key string) bool {
	return slices.ContainsFunc(c.All(), func(cache *Cache) bool { return strings.HasPrefix(key, cache.Prefix) })
}

func (c *Caches) Admit(key string, meter *tally.Meter) {
	for _, cache := range c.All() {
		if strings.HasPrefix(key, cache.Prefix) {
			cache.Store.Admit(key, meter)
		}
	}
}

func (c *Caches) Expel(key string) {
	for _, cache := range c.All() {
		if strings.HasPrefix(key, cache.Prefix) {
			cache.Store.Expel(key)
		}
	}
}

func (c *Caches) Fill(key string, reads float64) {
	for _, cache := range c.All() {
		if strings.HasPrefix(key, cache.Prefix) && cache.Fill != nil {
			cache.Fill(key, reads)
		}
	}
}
