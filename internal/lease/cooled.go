package lease

import "time"

// maxCooled bounds a Cooled.
const maxCooled = 1 << 16

// Cooled is an owner's memory of the keys that it cooled within the last Term.
// A client may not have heard yet, so their invalidations must still be pushed.
// The zero value is empty.
type Cooled struct {
	until map[string]time.Duration
	// Until then every key counts as just cooled, because too many were.
	overflowUntil time.Duration
}

// Add records that a key cooled at now.
func (c *Cooled) Add(now time.Duration, key string) {
	if len(c.until) >= maxCooled {
		c.until, c.overflowUntil = nil, now+Term
		return
	}
	if c.until == nil {
		c.until = map[string]time.Duration{}
	}
	c.until[key] = now + Term
}

// Has reports whether a client may still be serving the key.
func (c *Cooled) Has(now time.Duration, key string) bool {
	return now < c.overflowUntil || now < c.until[key]
}

// Expire frees what no longer matters, and reports whether that was everything.
func (c *Cooled) Expire(now time.Duration) (empty bool) {
	for key, until := range c.until {
		if now >= until {
			delete(c.until, key)
		}
	}
	return len(c.until) == 0 && now >= c.overflowUntil
}
