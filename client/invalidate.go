package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
