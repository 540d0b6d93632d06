package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client/internal/link"
	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
)

// ErrUnconfirmed means that other processes may still serve the old value. This
// client does not, and keeps trying to tell them; the TTL is the last bound.
var ErrUnconfirmed = errors.New("hotkey: invalidation not confirmed")

const (
	// An owner answers within lease.AckTimeout. After that another node stands in.
	ownerTimeout = lease.AckTimeout + 300*time.Millisecond
)

var (
	errNoLink   = errors.New("no node is linked")
	errEmptyKey = errors.New("hotkey: cannot invalidate the empty key")
	errTooSlow  = errors.New("no answer in time")
)

// Invalidate drops keys from the local caches of all the app's clients. Call it
// after the write has committed. Once it has returned nil, no read that starts
// afterwards returns a value whose load began before the call; around a crash
// or partition, no read that starts 5 s afterwards.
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
	if err := c.writer.Invalidate(ctx, keys, via); err != nil {
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	return nil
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

type cluster struct{ *Client }

func (c cluster) Reachable() bool { return c.config.Standalone || len(c.routes.Load().all) > 0 }

func (c cluster) Invalidate(ctx context.Context, batch writes.Batch, droppedBefore bool) (bool, error) {
	if c.config.Standalone {
		return false, nil
	}
	// No client caches a key that cannot be counted.
	batch.Keys = slices.DeleteFunc(slices.Clone(batch.Keys), func(key string) bool { return !countable(key) })
	err := c.confirm(ctx, batch.Keys, batch.Prefixes, batch.AddsRows, droppedBefore)
	return errors.As(err, new(link.TierError)), err
}

// discard drops values, and loads in flight, from this client's caches.
func (c *Client) discard(keys, prefixes []string) {
	for _, cache := range *c.caches.Load() {
		cache.discard(keys, prefixes)
	}
	c.emitInvalidated(keys, prefixes)
}

// confirm sends keys to their owners, and then through other nodes, until all are confirmed.
func (c *Client) confirm(ctx context.Context, keys, prefixes []string, addsRows, dropped bool) (err error) {
	var failed []*session
	var tierErr error
	for round := 0; len(keys)+len(prefixes) > 0; round++ {
		if round > 0 && !clock.Sleep(ctx, min(time.Duration(round)*5*time.Millisecond, tickEvery)) {
			if cause := context.Cause(ctx); !errors.Is(err, cause) {
				return fmt.Errorf("%w: %w", err, cause)
			}
			return err
		}
		if c.ctx.Err() != nil {
			return ErrClosed
		}
		routes := c.routes.Load()
		if len(routes.all) == 0 {
			if err = errNoLink; routes.lastLinked > 0 && c.clock.Now()-routes.lastLinked > 250*time.Millisecond || c.clock.Now() > 3*time.Second && routes.lastLinked == 0 {
				return err
			}
			continue
		}
		roundCtx, cancel := ctx, context.CancelFunc(func() {})
		if len(failed) == 0 && len(routes.all) > 1 {
			roundCtx, cancel = context.WithTimeoutCause(ctx, ownerTimeout, errTooSlow)
		}
		parts := routes.send(keys, prefixes, addsRows, dropped, failed)
		keys, prefixes = nil, nil
		for _, part := range parts {
			if partErr := part.wait(roundCtx); errors.As(partErr, new(link.TierError)) {
				tierErr = partErr
			} else if partErr != nil {
				err, keys, prefixes = partErr, append(keys, part.keys...), append(prefixes, part.prefixes...)
				failed = append(failed, part.session)
			}
		}
		cancel()
	}
	return tierErr
}

// part is some of an invalidation, on its way through one link.
type part struct {
	session        *session
	keys, prefixes []string
	wait           func(context.Context) error
}

func (r *routes) send(keys, prefixes []string, addsRows, dropped bool, avoid []*session) (parts []part) {
	standIn := r.all[max(0, slices.IndexFunc(r.all, func(s *session) bool { return !slices.Contains(avoid, s) }))]
	byLink := map[*session][]string{}
	for _, key := range keys {
		s := r.to(key).session
		if s == nil || slices.Contains(avoid, s) {
			s = standIn
		}
		byLink[s] = append(byLink[s], key)
	}
	for s, keys := range byLink {
		for page := range wire.Pages(keys) {
			parts = append(parts, part{s, page, nil, s.Invalidate(page, nil, addsRows, dropped)})
		}
	}
	if len(prefixes) > 0 {
		parts = append(parts, part{standIn, nil, prefixes, standIn.Invalidate(nil, prefixes, addsRows, dropped)})
	}
	return parts
}
