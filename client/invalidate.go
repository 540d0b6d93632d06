package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
)

// ErrUnconfirmed means that other processes may still serve the old value. This
// client does not, and keeps trying to tell them; the TTL is the last bound.
var ErrUnconfirmed = errors.New("hotkey: invalidation not confirmed")

const (
	invalidateTimeout = 2900 * time.Millisecond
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
// It gives up within 3 s with ErrUnconfirmed. It deletes from the tiers of this
// client's caches only, so a writer of keys that others keep in Redis needs a
// Cache with that tier.
func (c *Client) Invalidate(ctx context.Context, keys ...string) error {
	if slices.Contains(keys, "") {
		return errEmptyKey
	}
	err := c.invalidate(ctx, debt{keys: keys})
	now := c.clock.Now()
	for _, cache := range *c.caches.Load() {
		if cache.againAfter > 0 {
			c.repeats.add(debt{keys: cache.own(keys), tiered: []*cacheHandle{cache}}, now+cache.againAfter)
			nudge(c.owing)
		}
	}
	return err
}

// invalidate makes one attempt, and leaves what fails to the retries.
func (c *Client) invalidate(ctx context.Context, d debt) error {
	ctx, cancel := context.WithTimeoutCause(ctx, invalidateTimeout, errTooSlow)
	defer cancel()
	// Tiers go first, or a local cache would copy the old value back.
	var err error
	undone := debt{keys: d.keys, everything: d.everything}
	for _, cache := range *c.caches.Load() {
		if tierErr := cache.deleteFromTiers(ctx, cache.own(d.keys), d.everything && slices.Contains(d.tiered, cache)); tierErr != nil {
			err, undone.tiered = errors.Join(err, tierErr), append(undone.tiered, cache)
		}
	}
	// While a tier stays down, telling the clients again would only keep them from caching.
	if undone.told = d.told; err == nil || !d.told {
		clientsErr := c.tellClients(ctx, d)
		err, undone.told = errors.Join(err, clientsErr), clientsErr == nil
	}
	if err == nil {
		return nil
	}
	c.retries.add(undone, c.clock.Now()+clock.Between(retryAfter/2, retryAfter))
	nudge(c.owing)
	return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
}

func (c *Client) tellClients(ctx context.Context, d debt) error {
	var prefixes []string
	if d.everything {
		prefixes = []string{""}
	}
	c.mu.Lock()
	c.discard(d.keys, prefixes)
	c.mu.Unlock()
	if c.config.Standalone {
		return nil
	}
	// No client caches a key that cannot be counted.
	return c.confirm(ctx, slices.DeleteFunc(slices.Clone(d.keys), func(key string) bool { return !countable(key) }), prefixes)
}

// discard drops values, and loads in flight, from this client's caches.
func (c *Client) discard(keys, prefixes []string) {
	for _, cache := range *c.caches.Load() {
		cache.discard(keys, prefixes)
	}
	c.emitInvalidated(keys, prefixes)
}

// confirm sends keys to their owners, and then through other nodes, until all are confirmed.
func (c *Client) confirm(ctx context.Context, keys, prefixes []string) (err error) {
	var failed []*session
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
			err = errNoLink
			continue
		}
		roundCtx, cancel := ctx, context.CancelFunc(func() {})
		if len(failed) == 0 && len(routes.all) > 1 {
			roundCtx, cancel = context.WithTimeoutCause(ctx, ownerTimeout, errTooSlow)
		}
		parts := routes.send(keys, prefixes, failed)
		keys, prefixes = nil, nil
		for _, part := range parts {
			if partErr := part.wait(roundCtx); partErr != nil {
				err, keys, prefixes = partErr, append(keys, part.keys...), append(prefixes, part.prefixes...)
				failed = append(failed, part.session)
			}
		}
		cancel()
	}
	return nil
}

// part is some of an invalidation, on its way through one link.
type part struct {
	session        *session
	keys, prefixes []string
	wait           func(context.Context) error
}

func (r *routes) send(keys, prefixes []string, avoid []*session) (parts []part) {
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
			parts = append(parts, part{s, page, nil, s.Invalidate(page, nil)})
		}
	}
	if len(prefixes) > 0 {
		parts = append(parts, part{standIn, nil, prefixes, standIn.Invalidate(nil, prefixes)})
	}
	return parts
}
