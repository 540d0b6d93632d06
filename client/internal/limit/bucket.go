// Package limit is a client's share of the fleet-wide limits of hot keys.
package limit

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hotkey/hotkey/detector"
)

const (
	// minDemand, in calls a second, is the least that a client states.
	minDemand = 0.001
	// minMeasure is the shortest time that says something about demand.
	minMeasure = 100 * time.Millisecond
)

// Bucket is this client's share of one key's token bucket.
//
// A client states its demand to the key's owner for as long as it needs tokens,
// and the owner divides the limit among those that do. Without an owner the last
// share stands.
type Bucket struct {
	limit detector.Limit

	mu       sync.Mutex
	even     float64 // the share of each client, if all were equal
	share    float64
	tokens   float64
	refilled time.Duration
	drawn    bool   // some tokens were taken that have yet to be replaced
	calls    uint64 // since measured
	measured time.Duration
	demand   float64 // calls a second, smoothed

	admitted, refused uint32 // since Verdicts
}

// NewBucket returns a bucket with an even share among that many clients.
func NewBucket(limit detector.Limit, clients uint32, now time.Duration) *Bucket {
	even := 1 / float64(clients)
	b := &Bucket{limit: limit, even: even, share: even, tokens: float64(limit.Burst) * even, refilled: now, measured: now}
	// Shares of less than a token start at random, or they would all fill up together.
	if b.tokens < 1 {
		b.tokens += rand.Float64()
	}
	return b
}

// Limit returns what the whole fleet admits.
func (b *Bucket) Limit() detector.Limit { return b.limit }

func (b *Bucket) rate() float64 { return b.limit.PerSecond() * b.share }

// capacity is at least an even part of the burst, which carries a quiet client
// that turns busy until its share has grown.
func (b *Bucket) capacity() float64 {
	if b.even == 1 {
		return float64(b.limit.Burst)
	}
	// The spare part of a token is kept, or small shares would lose it at every call.
	return max(float64(b.limit.Burst)*max(b.share, b.even), 1.99)
}

func (b *Bucket) refill(now time.Duration) {
	if now <= b.refilled {
		return
	}
	b.tokens += (now - b.refilled).Seconds() * b.rate()
	b.refilled = now
	if capacity := b.capacity(); b.tokens >= capacity {
		b.tokens, b.drawn = capacity, false
	}
}

// Take admits one call, or says how long to wait.
func (b *Bucket) Take(now time.Duration) (bool, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	b.calls++
	b.drawn = true
	// Rounding must not refuse a caller who waited for as long as it was told.
	if b.tokens >= 1-1e-9 {
		b.tokens--
		b.admitted++
		return true, 0
	}
	b.refused++
	// A tiny share grows as soon as the client calls again, so it says little about the wait.
	wait := min((1-b.tokens)/b.rate(), b.limit.Per.Seconds())
	return false, time.Duration(wait*float64(time.Second)).Truncate(time.Microsecond) + time.Microsecond
}

// Verdicts returns how many calls were admitted and refused since it was last called.
func (b *Bucket) Verdicts() (admitted, refused uint32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	admitted, refused, b.admitted, b.refused = b.admitted, b.refused, 0, 0
	return admitted, refused
}

// measure returns the demand to state, or zero if the bucket needs no share.
func (b *Bucket) measure(now time.Duration, clients uint32, owned bool) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	if elapsed := now - b.measured; elapsed >= minMeasure {
		b.demand = (b.demand + float64(b.calls)/elapsed.Seconds()) / 2
		b.calls, b.measured = 0, now
	}
	if !owned {
		return 0
	}
	b.even = 1 / float64(clients)
	if b.drawn || b.demand >= minDemand {
		return max(b.demand, minDemand)
	}
	b.share = b.even // the owner is about to give the old one to others
	return 0
}

// Grant sets the share that the key's owner has given.
func (b *Bucket) Grant(now time.Duration, share float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	b.share = min(share, 1)
}
