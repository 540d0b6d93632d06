package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/ring"
)

// ErrUnconfirmed means that other processes may still serve the old value. This
// client does not, and keeps trying to tell them; the TTL is the last bound.
var ErrUnconfirmed = errors.New("hotkey: invalidation not confirmed")

var errEmptyKey = errors.New("hotkey: cannot invalidate the empty key")

// Invalidate drops keys from the local caches of all the app's clients. Call it
// after the write has committed. Once it has returned nil, no read that starts
// afterwards returns a value whose load began before the call; around a crash,
// pause, partition or change of membership, no read that starts 5 s afterwards.
//
// It also reaches the tiers that other clients read through, whether or not this
// one has them. It gives up with ErrUnconfirmed within 3 s, and at once if the
// cluster is known to be down.
func (c *Client) Invalidate(ctx context.Context, keys ...string) error {
	return c.invalidate(ctx, keys, nil)
}

func (c *Client) invalidate(ctx context.Context, keys []string, via *writes.Ledger) error {
	if slices.Contains(keys, "") {
		return errEmptyKey
	}
	for _, key := range keys {
		c.reads.ObserveInvalidation(ring.Hash(key), key)
	}
	return unconfirmed(c.writer.Invalidate(ctx, keys, via))
}

func unconfirmed(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	return nil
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
// may have happened all the same. A Bloom filter learns of the key beforehand too.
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
