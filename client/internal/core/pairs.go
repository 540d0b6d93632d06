package core

import (
	"sync"
	"time"
)

// pairWithin is how far apart the two signs of one write may be.
const pairWithin = time.Second

// sign is a way in which a client learns of a write.
type sign int32

const observed, invalidated sign = 1, -1

// pairs matches each write that is observed with the invalidation of its key, in
// either order, so that the two count as one. Keys that meet in a slot may count twice.
type pairs [1024]struct {
	mu   sync.Mutex
	hash uint64
	// unmatched is the sum of the signs that wait for their other half, the latest of which came at seen.
	unmatched int64
	seen      time.Duration
}

// isNew reports whether a sign is the first of its write.
func (p *pairs) isNew(hash uint64, s sign, now time.Duration) bool {
	slot := &p[hash%uint64(len(p))]
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.hash != hash || now-slot.seen > pairWithin {
		slot.hash, slot.unmatched = hash, 0
	}
	first := slot.unmatched*int64(s) >= 0
	if slot.unmatched += int64(s); first {
		slot.seen = now
	}
	return first
}
