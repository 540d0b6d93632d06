package client

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

const (
	maxBacklogBytes = 16 << 20
	keyOverhead     = 64
	// maxDebtKeys is few enough for one attempt to finish in time.
	maxDebtKeys = 10_000
	retryAfter  = 500 * time.Millisecond
)

// debt is an invalidation that has yet to be made.
type debt struct {
	keys []string
	// everything stands for keys that did not fit in the backlog: it drops the
	// app's whole local caches, and clears the tiers of the tiered caches.
	everything bool
	tiered     []*cacheHandle // whose tiers still hold some of the keys
}

// backlog is a bounded set of debts, each with the time that it is due.
type backlog struct {
	mu            sync.Mutex
	due           map[string]time.Duration
	bytes         int
	everything    bool
	everythingDue time.Duration
	tiered        []*cacheHandle
	paying        int // taken, and neither confirmed nor put back
}

// add merges a debt in. A key keeps its later time, so the later write is never lost.
func (b *backlog) add(d debt, due time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.due == nil {
		b.due = map[string]time.Duration{}
	}
	for _, key := range d.keys {
		if earlier, known := b.due[key]; known {
			b.due[key] = max(earlier, due)
		} else if b.bytes+len(key)+keyOverhead <= maxBacklogBytes {
			b.due[strings.Clone(key)] = due
			b.bytes += len(key) + keyOverhead
		} else {
			d.everything = true
		}
	}
	if d.everything {
		b.everything, b.everythingDue = true, max(b.everythingDue, due)
		for _, cache := range d.tiered {
			if !slices.Contains(b.tiered, cache) {
				b.tiered = append(b.tiered, cache)
			}
		}
	}
}

// pay passes some of what is due to attempt, and reports whether there was any.
func (b *backlog) pay(now time.Duration, attempt func(debt)) bool {
	var d debt
	b.mu.Lock()
	if b.everything && b.everythingDue <= now {
		d.everything, d.tiered, b.everything, b.tiered = true, b.tiered, false, nil
	}
	for key, due := range b.due {
		if len(d.keys) == maxDebtKeys {
			break
		}
		if due <= now {
			d.keys = append(d.keys, key)
			delete(b.due, key)
			b.bytes -= len(key) + keyOverhead
		}
	}
	size := d.len()
	b.paying += size
	b.mu.Unlock()
	if size == 0 {
		return false
	}
	attempt(d)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.paying -= size
	return true
}

func (d debt) len() int {
	if d.everything {
		return len(d.keys) + 1
	}
	return len(d.keys)
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.due) + b.paying + debt{everything: b.everything}.len()
}

// pay makes the invalidations that are due. Those that fail go to the retries.
func (c *Client) pay(ctx context.Context, repeatsDue time.Duration) {
	attempt := func(d debt) { _ = c.invalidate(ctx, d) }
	for ctx.Err() == nil {
		retried := c.retries.pay(c.clock.Now(), attempt)
		if repeated := c.repeats.pay(max(c.clock.Now(), repeatsDue), attempt); !retried && !repeated {
			return
		}
	}
}

func (c *Client) keepRetrying() {
	for clock.Sleep(c.ctx, tickEvery) {
		if c.pay(c.ctx, 0); c.retries.len()+c.repeats.len() == 0 {
			c.await(c.owing)
		}
	}
}

// payBacklog is the last try before closing. Repeats that would fall due too
// late are made early.
func (c *Client) payBacklog(ctx context.Context) {
	for c.retries.len()+c.repeats.len() > 0 && clock.Sleep(ctx, tickEvery/10) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < closeTimeout/3 {
			c.pay(ctx, math.MaxInt64)
		}
	}
}
