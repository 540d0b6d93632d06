package client

import (
	"context"

	"github.com/hotkey/hotkey/client/internal/writes"
)

// InvalidatePrefix is Invalidate for all keys that begin with one of the prefixes,
// such as the pages of a list. A prefix is no pattern, and the empty one is all keys.
//
// Each prefix scans the whole of a Redis tier, and the call waits for that for up to
// 10 minutes. If ctx ends first it returns ErrUnconfirmed, and the work goes on.
// It leaves Bloom filters alone: if rows were added, use InvalidateImported.
func (c *Client) InvalidatePrefix(ctx context.Context, prefixes ...string) error {
	return unconfirmed(c.writer.InvalidatePrefixes(ctx, writes.Batch{Prefixes: prefixes}, nil))
}

// InvalidateImported is InvalidatePrefix for when rows may also have been added, as by
// a bulk import. Bloom filters under the prefixes then let every key pass until they are rebuilt.
func (c *Client) InvalidateImported(ctx context.Context, prefixes ...string) error {
	return unconfirmed(c.writer.InvalidatePrefixes(ctx, writes.Batch{Prefixes: prefixes, AddsRows: true}, nil))
}

// InvalidatePrefix is Client.InvalidatePrefix, for prefixes that begin with this cache's.
func (c *Cache[V]) InvalidatePrefix(ctx context.Context, prefixes ...string) error {
	if err := c.checkPrefix(prefixes...); err != nil {
		return err
	}
	return unconfirmed(c.client.writer.InvalidatePrefixes(ctx, writes.Batch{Prefixes: prefixes}, c.tiers.owed))
}
