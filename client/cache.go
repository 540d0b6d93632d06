package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/keymap"
	"github.com/hotkey/hotkey/client/internal/writes"
)

var (
	// ErrNotFound is what a loader returns for a row that does not exist.
	// Unlike other errors it is cached, briefly.
	ErrNotFound = errors.New("hotkey: not found")
	// ErrOverloaded refuses a read because too many loads already wait for the origin.
	ErrOverloaded = errors.New("hotkey: too many loads are waiting for the origin")
)

// Cache reads through to a loader, and keeps in local memory the keys that are
// hot across the fleet. It has no Set, because that would race with
// invalidation: write to the origin, and Invalidate.
type Cache[V any] struct {
	client *Client
	config CacheConfig[V]
	handle *cacheHandle
	origin *origin[V]
	tiers  *chain[V]
	// entries has just the keys that may be cached. It changes under mu.
	entries *keymap.Map[entry[V]]

	mu       sync.Mutex
	flights  map[string]*flight[V] // each key's latest load, unless it was discarded
	inFlight int
	stored   map[*entry[V]]struct{}
	weight   int64
	jobs     []job[V]
	workers  int
}

// NewCache adds a cache to a client, for as long as the client lives.
func NewCache[V any](client *Client, config CacheConfig[V]) (*Cache[V], error) {
	if client == nil {
		return nil, errors.New("hotkey: the client is nil")
	}
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("hotkey: CacheConfig: %w", err)
	}
	c := &Cache[V]{
		client: client, config: config.withDefaults(), entries: keymap.New[entry[V]](),
		flights: map[string]*flight[V]{}, stored: map[*entry[V]]struct{}{},
	}
	c.origin = &origin[V]{load: config.Load, loadMany: config.LoadMany}
	c.handle = &cacheHandle{cacheControl: c, prefix: config.Prefix}
	if err := client.register(c.handle, config.target()); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cache[V]) open(owed *writes.Ledger) {
	c.tiers = newChain(c.config.Tiers, owed, c.origin.fetch)
}

func (c *Cache[V]) loadFigures() (uint64, time.Duration) {
	return c.origin.loads.Load(), time.Duration(c.origin.loadTime.Load())
}

// Get counts a read of a key and returns its value: from local memory if the
// key is hot, and else from a load, which concurrent readers share.
func (c *Cache[V]) Get(ctx context.Context, key string) (V, error) {
	if v := c.hit(key); v != nil {
		return c.copyOf(&v.Result)
	}
	if err := c.checkPrefix(key); err != nil {
		var none V
		return none, err
	}
	c.miss(key)
	return c.copyOf(&c.load(ctx, []string{key})[0])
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
	keep := func(key string, result *Result[V]) {
		if value, err := c.copyOf(result); err == nil {
			values[key] = value
		} else if failure == nil && !errors.Is(err, ErrNotFound) {
			failure = err
		}
	}
	var missed []string
	for _, key := range distinct(keys) {
		if v := c.hit(key); v != nil {
			keep(key, &v.Result)
		} else {
			c.miss(key)
			missed = append(missed, key)
		}
	}
	c.loadAll(ctx, missed, keep)
	return values, failure
}

// Warm loads keys before they are needed, without counting reads. That fills
// the tiers, and local memory for the keys that are hot. To keep a key in every
// client's memory whatever its count, pin it.
func (c *Cache[V]) Warm(ctx context.Context, keys []string) (err error) {
	if err := c.checkPrefix(keys...); err != nil {
		return err
	}
	c.loadAll(ctx, distinct(keys), func(_ string, result *Result[V]) {
		if err == nil && !errors.Is(result.Err, ErrNotFound) {
			err = result.Err
		}
	})
	return err
}

// Invalidate drops keys from this cache's tiers, and then from every client's
// local memory. Call it after the write has committed. See Client.Invalidate.
func (c *Cache[V]) Invalidate(ctx context.Context, keys ...string) error {
	if err := c.checkPrefix(keys...); err != nil {
		return err
	}
	return c.client.invalidate(ctx, keys, c.tiers.owed)
}

// Update runs write, which must include the commit, and then invalidates the
// key. It does so even if write fails, panics or is cancelled, because the write
// may have happened all the same.
//
// If write fails, the error is a *WriteError. If the invalidation does, it
// matches ErrUnconfirmed. Both can be true.
func (c *Cache[V]) Update(ctx context.Context, key string, write func(context.Context) error) (err error) {
	if key == "" {
		return errEmptyKey
	}
	if err := c.checkPrefix(key); err != nil {
		return err
	}
	c.tiers.owed.AnnounceRows(ctx, []string{key})
	defer func() {
		ctx, cancel := afterWrite(ctx)
		defer cancel()
		err = errors.Join(err, c.Invalidate(ctx, key))
	}()
	if err := write(ctx); err != nil {
		return &WriteError{err}
	}
	return nil
}

// WriteError is the failure of the write that was given to Update.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return "write: " + e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }

func (c *Cache[V]) checkPrefix(keys ...string) error {
	for _, key := range keys {
		if !strings.HasPrefix(key, c.config.Prefix) {
			// The key stays out of the error, which may be logged: keys can be secrets.
			return fmt.Errorf("hotkey: the key does not begin with this cache's prefix %q", c.config.Prefix)
		}
	}
	return nil
}

func (c *Cache[V]) miss(key string) {
	c.handle.misses.Add(1)
	c.client.observe(key)
}

func (c *Cache[V]) copyOf(result *Result[V]) (V, error) {
	if c.config.Clone != nil && result.Err == nil {
		return c.config.Clone(result.Value), nil
	}
	return result.Value, result.Err
}

func distinct(keys []string) []string {
	seen := make(map[string]bool, len(keys))
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
