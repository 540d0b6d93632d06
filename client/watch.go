package client

import (
	"context"
	"iter"

	"github.com/hotkey/hotkey/client/internal/hotset"
)

// Event is news about one key.
type Event struct {
	Key string
	// Hot is the key's state after the event.
	Hot bool
	// Mode is that of a hot key's rule. Do not cache the key under ModeObserve.
	Mode Mode
	// Invalidated marks a key that was hot and still is, but whose value has changed.
	Invalidated bool
}

// Watch yields the hot set, and then each change, until ctx ends or the client
// closes. A change of a hot key's mode is an event too. A reader that falls far
// behind skips to the present: it gets the net changes, and an invalidation of
// every key that stayed hot.
func (c *Client) Watch(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		c.core.Watch(ctx, func(event hotset.Event) bool { return c.ctx.Err() == nil && yield(Event(event)) })
	}
}
