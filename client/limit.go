package client

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// Below this many calls a second, a client states no demand.
	minDemand = 0.01
	// maxDemandBytes keeps a client's demand on one node within one message.
	maxDemandBytes = 2 << 20
)

// Allow counts one call for a key, and reports whether its rule's limit admits
// it. A limit holds for the whole fleet, and applies only while the key is hot.
func (c *Client) Allow(key string) bool {
	allowed, _ := c.Check(key)
	return allowed
}

// Check is Allow, and also says how long a refused caller should wait.
func (c *Client) Check(key string) (allowed bool, retryAfter time.Duration) {
	if h := c.observe(key); h != nil {
		if b := h.bucket.Load(); b != nil {
			return b.take(c.clock.Now())
		}
	}
	return true, 0
}

// bucket is this client's share of one key's token bucket. The key's owner sets
// the share from each client's demand; without an owner, the last share stands.
type bucket struct {
	limit detector.Limit

	mu       sync.Mutex
	share    float64
	tokens   float64
	refilled time.Duration
	calls    uint64 // since measured
	measured time.Duration
	demand   float64 // calls a second, smoothed
}

func (c *Client) applyLimit(h *hotKey) {
	limit, old := h.rule.Limit, h.bucket.Load()
	switch {
	case limit.Count == 0 || h.rule.Mode != detector.ModeCache:
		if old != nil {
			h.bucket.Store(nil)
		}
	case old == nil || old.limit != limit:
		now := c.clock.Now()
		b := &bucket{limit: limit, share: 1 / float64(c.pace.Load().clients), refilled: now, measured: now}
		// Shares of less than a token start at random, or they would all fill up together.
		if b.tokens = float64(limit.Burst) * b.share; b.tokens < 1 {
			b.tokens += rand.Float64()
		}
		h.bucket.Store(b)
	}
}

func (b *bucket) refill(now time.Duration) {
	if now <= b.refilled {
		return
	}
	// The spare part of a token is kept, or small shares would lose it at every call.
	capacity := max(float64(b.limit.Burst)*b.share, 1)
	if b.share < 1 {
		capacity = max(capacity, 1.99)
	}
	b.tokens = min(capacity, b.tokens+(now-b.refilled).Seconds()*b.rate())
	b.refilled = now
}

func (b *bucket) rate() float64 { return b.limit.PerSecond() * b.share }

func (b *bucket) take(now time.Duration) (bool, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls++
	if b.refill(now); b.tokens >= 1 {
		b.tokens--
		return true, 0
	}
	// A tiny share grows as soon as the client calls again, so it says little about the wait.
	wait := min((1-b.tokens)/b.rate(), b.limit.Per.Seconds())
	return false, max(time.Duration(wait*float64(time.Second)), time.Microsecond)
}

func (b *bucket) measure(now time.Duration) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if elapsed := now - b.measured; elapsed >= tickEvery {
		b.demand = (b.demand + float64(b.calls)/elapsed.Seconds()) / 2
		b.calls, b.measured = 0, now
	}
	return b.demand
}

func (c *Client) stateDemand(now time.Duration) {
	routes := c.routes.Load()
	demands, sizes := map[*session]*pb.Amounts{}, map[*session]int{}
	for key, h := range c.hot.AllRelaxed() {
		b := h.bucket.Load()
		if b == nil {
			continue
		}
		demand, owner := b.measure(now), routes.to(key).session
		if demand < minDemand || owner == nil || sizes[owner] > maxDemandBytes {
			continue
		}
		if demands[owner] == nil {
			demands[owner] = &pb.Amounts{}
		}
		amounts := demands[owner]
		amounts.Keys, amounts.Amounts = append(amounts.Keys, []byte(key)), append(amounts.Amounts, demand)
		sizes[owner] += len(key) + 16
	}
	for _, s := range routes.all {
		if demand := demands[s]; demand != nil || s.demanded {
			s.demanded = demand != nil
			s.Send(&pb.Up{Body: &pb.Up_Demand{Demand: cmp.Or(demand, &pb.Amounts{})}})
		}
	}
}

func (c *Client) grantShares(shares map[string]float64) {
	now := c.clock.Now()
	for key, share := range shares {
		if h, hot := c.hot.Load(key); hot {
			if b := h.bucket.Load(); b != nil {
				b.mu.Lock()
				b.refill(now)
				b.share = min(share, 1)
				b.mu.Unlock()
			}
		}
	}
}
