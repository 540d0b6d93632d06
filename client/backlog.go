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
	// told says that the clients have dropped the keys once, and only a tier has not.
	told bool
}

// terms are when some debts for one key fall due. Writes that keep coming
// postpone neither the first payment nor lose the last.
type terms struct {
	first, last time.Duration
	told        bool
}

func (t terms) merge(other terms) terms {
	return terms{min(t.first, other.first), max(t.last, other.last), t.told && other.told}
}

// everyKey is the backlog's name for all keys, as no real key is empty.
const everyKey = ""

// backlog is a bounded set of debts.
type backlog struct {
	mu     sync.Mutex
	owed   map[string]terms
	bytes  int
	tiered []*cacheHandle // to clear for everyKey
	paying int            // taken, and neither confirmed nor put back
}

func (b *backlog) add(d debt, due time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.owed == nil {
		b.owed = map[string]terms{}
	}
	fresh := terms{due, due, d.told}
	for _, key := range d.keys {
		d.everything = !b.put(key, fresh) || d.everything
	}
	if !d.everything {
		return
	}
	b.put(everyKey, fresh)
	for _, cache := range d.tiered {
		if !slices.Contains(b.tiered, cache) {
			b.tiered = append(b.tiered, cache)
		}
	}
}

func (b *backlog) put(key string, t terms) (fits bool) {
	if earlier, known := b.owed[key]; known {
		t = t.merge(earlier)
	} else if key != everyKey && b.bytes+len(key)+keyOverhead > maxBacklogBytes {
		return false
	} else {
		b.bytes += len(key) + keyOverhead
	}
	b.owed[strings.Clone(key)] = t
	return true
}

func (b *backlog) take(now time.Duration) (d debt, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d.told = true
	for key, t := range b.owed {
		if t.first > now {
			continue
		}
		if key == everyKey {
			d.everything, d.tiered = true, b.tiered
		} else {
			d.keys = append(d.keys, key)
		}
		d.told = d.told && t.told
		if t.first = t.last; t.last > now {
			b.owed[key] = t
		} else {
			delete(b.owed, key)
			b.bytes -= len(key) + keyOverhead
		}
		if size++; size == maxDebtKeys {
			break
		}
	}
	if _, owed := b.owed[everyKey]; !owed {
		b.tiered = nil
	}
	b.paying += size
	return d, size
}

// pay passes some of what is due to attempt, and reports whether there was any.
func (b *backlog) pay(now time.Duration, attempt func(debt)) bool {
	d, size := b.take(now)
	if size == 0 {
		return false
	}
	attempt(d)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.paying -= size
	return true
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.owed) + b.paying
}

func (c *Client) owed() int { return c.retries.len() + c.repeats.len() }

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
		if c.pay(c.ctx, 0); c.owed() == 0 {
			c.await(c.owing)
		}
	}
}

// payBacklog is the last try before closing. Repeats that would fall due too
// late are made early.
func (c *Client) payBacklog(ctx context.Context) {
	for c.owed() > 0 && clock.Sleep(ctx, tickEvery/10) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < closeTimeout/3 {
			c.pay(ctx, math.MaxInt64)
		}
	}
}
