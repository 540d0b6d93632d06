package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hotkey/hotkey/client/internal/core"
	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/client/internal/tally"
)

// maxBatch is the most keys in one call of LoadMany.
const maxBatch = 1000

var (
	// ErrNotFound is what a loader returns for a row that does not exist.
	// Unlike other errors it is cached, briefly.
	ErrNotFound = errors.New("hotkey: not found")
	// ErrOverloaded refuses a read because too many loads already wait for the origin.
	ErrOverloaded = errors.New("hotkey: too many loads are waiting for the origin")
)

// Cache reads through to a loader, and keeps in local memory the keys that are
// hot across the fleet, or all that it reads. It has no Set, because that would
// race with invalidation: write to the origin, and Invalidate.
type Cache[V any] struct {
	client *Client
	config CacheConfig[V]
	handle *core.Cache
	scale  scale[V]
	misses tally.Counter
	closed atomic.Bool

	store      *store.Store[V]
	runner     *loads.Runner[V]
	background *loads.Background[V]
	tiers      *chain[V]
	origin     *origin[V]
}

// Get counts a read of a key and returns its value: from local memory if it is
// there, and else from a load, which concurrent readers share.
func (c *Cache[V]) Get(ctx context.Context, key string) (V, error) {
	if result, hash, cold := c.store.Hit(key); result != nil {
		if cold != nil {
			c.countKept(hash, key, cold, result)
		}
		return copyOf(result, c.config.Clone)
	}
	if err := c.checkPrefix(key); err != nil {
		var none V
		return none, err
	}
	hot := c.miss(key)
	reads := []store.Read[V]{{Key: key}}
	c.runner.Read(ctx, reads)
	if hot || reads[0].Result.Large {
		c.countBytes(key, reads[0].Result)
	}
	return copyOf(reads[0].Result, c.config.Clone)
}

// GetMany is Get for many keys, with one load for all that are not in local
// memory. Keys that are not found are left out. If some keys fail, it returns
// the others with the first error.
func (c *Cache[V]) GetMany(ctx context.Context, keys []string) (map[string]V, error) {
	if err := c.checkPrefix(keys...); err != nil {
		return nil, err
	}
	values := make(map[string]V, len(keys))
	var failure error
	keep := func(key string, result *store.Result[V]) {
		if value, err := copyOf(result, c.config.Clone); err == nil {
			values[key] = value
		} else if failure == nil && !errors.Is(err, ErrNotFound) {
			failure = err
		}
	}
	var missed []string
	absent := map[string]bool{}
	for _, key := range keys {
		if _, repeated := values[key]; repeated || absent[key] {
			continue
		}
		result, hash, cold := c.store.Hit(key)
		if cold != nil {
			c.countKept(hash, key, cold, result)
		}
		if result == nil {
			missed = append(missed, key)
		} else if keep(key, result); result.NotFound {
			absent[key] = true
		}
	}
	missed = distinct(missed)
	for _, key := range missed {
		c.miss(key)
	}
	c.loadAll(ctx, missed, func(key string, result *store.Result[V]) {
		c.countBytes(key, result)
		keep(key, result)
	})
	return values, failure
}

// Warm loads keys before they are needed, without counting reads. That fills
// the tiers, and local memory for the keys that it keeps. To keep a key in every
// client's memory whatever its count, pin it.
func (c *Cache[V]) Warm(ctx context.Context, keys []string) (err error) {
	if err := c.checkPrefix(keys...); err != nil {
		return err
	}
	c.loadAll(ctx, distinct(slices.Clone(keys)), func(_ string, result *store.Result[V]) {
		if err == nil && !errors.Is(result.Err, ErrNotFound) {
			err = result.Err
		}
	})
	return err
}

func (c *Cache[V]) checkPrefix(keys ...string) error {
	for _, key := range keys {
		if !strings.HasPrefix(key, c.config.Prefix) {
			// The key stays out of the error, which may be logged: keys can be secrets.
			return fmt.Errorf("hotkey: the key does not begin with this cache's prefix %q", c.config.Prefix)
		}
	}
	return nil
}

// countKept counts the hit of a cold key.
func (c *Cache[V]) countKept(hash uint64, key string, cold *tally.Unsent, result *store.Result[V]) {
	if c.client.reads.ObserveKept(hash, key, cold); result.Large {
		c.countBytes(key, result)
	}
}

func (c *Cache[V]) miss(key string) (hot bool) {
	c.misses.Inc()
	return c.client.Observe(key)
}

func (c *Cache[V]) countBytes(key string, result *store.Result[V]) {
	c.client.ObserveSize(key, int(result.Size))
}

func (c *Cache[V]) loadAll(ctx context.Context, keys []string, keep func(string, *store.Result[V])) {
	for batch := range slices.Chunk(keys, maxBatch) {
		reads := make([]store.Read[V], len(batch))
		for i, key := range batch {
			reads[i].Key = key
		}
		c.runner.Read(ctx, reads)
		for _, read := range reads {
			keep(read.Key, read.Result)
		}
	}
}

func copyOf[V any](result *store.Result[V], clone func(V) V) (V, error) {
	if clone != nil && result.Err == nil {
		return clone(result.Value), nil
	}
	return result.Value, result.Err
}

// distinct removes repeated keys, in place.
func distinct(keys []string) []string {
	seen := make(map[string]bool, len(keys))
	return slices.DeleteFunc(keys, func(key string) bool {
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
