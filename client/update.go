package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/writes"
)

// Update runs write, which must include the commit, and then invalidates the
// key. It does so even if write fails, panics or is cancelled, because the write
// may have happened all the same. A Bloom filter learns of the key beforehand too.
//
// If write fails, the error is a *WriteError. If the invalidation does, it
// matches ErrUnconfirmed. Both can be true.
func (c *Cache[V]) Update(ctx context.Context, key string, write func(context.Context) error) error {
	if key == "" {
		return errEmptyKey
	}
	if err := c.checkPrefix(key); err != nil {
		return err
	}
	return c.client.update(ctx, c.tiers.owed, func(ctx context.Context, changes *Changes) error {
		changes.Add(key)
		return write(ctx)
	})
}

// Update is Cache.Update for a transaction that changes several keys, of any caches
// or of none. write names each key as it comes to know it, and before the commit.
func (c *Client) Update(ctx context.Context, write func(context.Context, *Changes) error) error {
	return c.update(ctx, nil, write)
}

func (c *Client) update(ctx context.Context, via *writes.Ledger, write func(context.Context, *Changes) error) (err error) {
	changes := &Changes{client: c, ctx: ctx, via: via}
	defer func() { err = errors.Join(err, changes.end()) }()
	if err := write(ctx, changes); err != nil {
		return &WriteError{err}
	}
	return nil
}

// WriteError is the failure of the write that was given to Update.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return "write: " + e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }

// Changes gathers what Client.Update is to invalidate. It is safe for concurrent
// use. What is added after Update has returned is invalidated at once.
type Changes struct {
	client *Client
	ctx    context.Context
	via    *writes.Ledger

	mu             sync.Mutex
	keys, prefixes []string
	ended          bool
}

// Add names keys that the write changes, adds or deletes. It tells their Bloom filters now.
func (c *Changes) Add(keys ...string) {
	c.client.writer.AnnounceRows(c.ctx, keys, c.via)
	c.note(&c.keys, keys)
}

// AddPrefix names prefixes, as for InvalidatePrefix.
func (c *Changes) AddPrefix(prefixes ...string) { c.note(&c.prefixes, prefixes) }

func (c *Changes) note(list *[]string, names []string) {
	c.mu.Lock()
	*list = append(*list, names...)
	late := c.ended
	c.mu.Unlock()
	if late {
		_ = c.end() // what fails is retried
	}
}

// end invalidates all that it can, whatever else is wrong.
func (c *Changes) end() (err error) {
	c.mu.Lock()
	keys, prefixes := c.keys, c.prefixes
	c.keys, c.prefixes, c.ended = nil, nil, true
	c.mu.Unlock()

	slices.Sort(keys)
	if keys = slices.Compact(keys); len(keys) > 0 && keys[0] == "" {
		keys, err = keys[1:], errEmptyKey
	}
	ctx, cancel := afterWrite(c.ctx)
	defer cancel()
	err = errors.Join(err, c.client.invalidate(ctx, keys, c.via))
	if len(prefixes) > 0 { // a caller that cancels does not wait for a scan, which the retries then make
		err = errors.Join(err, c.client.InvalidatePrefix(c.ctx, prefixes...))
	}
	return err
}

// afterWrite returns the context for the invalidation that follows a write. It
// outlives a caller that cancels, and keeps to its deadline, but for a moment's grace.
func afterWrite(caller context.Context) (context.Context, context.CancelFunc) {
	const grace = 50 * time.Millisecond
	ctx := context.WithoutCancel(caller)
	if deadline, ok := caller.Deadline(); ok {
		return context.WithTimeout(ctx, max(time.Until(deadline), grace))
	}
	return ctx, func() {}
}
