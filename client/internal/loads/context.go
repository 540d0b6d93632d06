package loads

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

// loadContext is the context of a batch. It has no timer, since timeouts ends it,
// and it makes a channel only for a loader that asks for one.
type loadContext struct {
	nesting *Nesting
	clock   *clock.Clock
	due     time.Duration

	mu       sync.Mutex
	cause    error // nil until it has ended
	deadline time.Time
	done     chan struct{}
	// heirs is a context that ends with this one, and keeps those that are derived from it.
	heirs    context.Context
	endHeirs context.CancelFunc
}

func (c *loadContext) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deadline.IsZero() {
		c.deadline = time.Now().Add(c.due - c.clock.Now())
	}
	return c.deadline, true
}

func (c *loadContext) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done == nil {
		if c.done = make(chan struct{}); c.cause != nil {
			close(c.done)
		}
	}
	return c.done
}

// AfterFunc spares each context that is derived from this one a goroutine.
func (c *loadContext) AfterFunc(run func()) (stop func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heirs == nil {
		if c.heirs, c.endHeirs = context.WithCancel(context.Background()); c.cause != nil {
			c.endHeirs()
		}
	}
	return context.AfterFunc(c.heirs, run)
}

func (c *loadContext) Err() error {
	switch cause := c.ended(); {
	case cause == nil:
		return nil
	case errors.Is(cause, context.DeadlineExceeded):
		return context.DeadlineExceeded
	}
	return context.Canceled
}

func (c *loadContext) Value(key any) any {
	if key == (nestingKey{}) {
		return c.nesting
	}
	return nil
}

// ended returns why the context has ended, or nil.
func (c *loadContext) ended() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cause
}

// end ends the context, unless that has happened. It returns the earlier cause then, and else nil.
func (c *loadContext) end(cause error) (earlier error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause != nil {
		return c.cause
	}
	if c.cause = cause; c.done != nil {
		close(c.done)
	}
	if c.heirs != nil {
		c.endHeirs()
	}
	return nil
}
