package client

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// maxDemandBytes keeps a client's demand on one node within one message.
const maxDemandBytes = 2 << 20

// Allow counts one call for a key, and reports whether its rule's limit admits
// it. A limit holds for the whole fleet, and applies only while the key is hot.
// Keys may have any length; the empty key is always admitted.
func (c *Client) Allow(key string) bool {
	allowed, _ := c.Check(key)
	return allowed
}

// Check is Allow, and also says how long a refused caller should wait.
func (c *Client) Check(key string) (allowed bool, retryAfter time.Duration) {
	if h := c.observe(fitKey(key)); h != nil {
		if b := h.bucket.Load(); b != nil {
			return b.take(c.clock.Now())
		}
	}
	return true, 0
}

// fitKey swaps the end of a key that is too long to count for its digest. Callers
// often choose such keys, and must not escape a limit by padding one.
func fitKey(key string) string {
	if len(key) <= MaxKeyLen {
		return key
	}
	return fmt.Sprintf("%s%x", key[:MaxKeyLen-2*sha256.Size], sha256.Sum256([]byte(key)))
}

func (c *Client) applyLimit(h *hotKey) {
	limit, old := h.rule.Limit, h.bucket.Load()
	switch {
	case limit.Count == 0 || h.rule.Mode != detector.ModeCache:
		if old != nil {
			h.bucket.Store(nil)
		}
	case old == nil || old.limit != limit:
		h.bucket.Store(newBucket(limit, c.pace.Load().clients, c.clock.Now()))
	}
}

func (c *Client) stateDemand(now time.Duration) {
	routes, clients := c.routes.Load(), c.pace.Load().clients
	demands, sizes := map[*session]*pb.Amounts{}, map[*session]int{}
	for _, h := range c.hotList {
		key, b := h.key, h.bucket.Load()
		if b == nil {
			continue
		}
		owner := routes.to(key).session
		demand := b.measure(now, clients, owner != nil)
		if demand == 0 || sizes[owner] > maxDemandBytes {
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
		if h := c.hot.Get(key); h != nil {
			if b := h.bucket.Load(); b != nil {
				b.grant(now, share)
			}
		}
	}
}
