package tally

import "sync/atomic"

// Unsent counts the hits of a cold key since its last report. It lies in the key's entry
// in a cache, which a hit has just read, so that only the first of them looks up a table.
type Unsent struct{ reads atomic.Uint32 }

// Inc counts one read, and returns the count. After a 1, the caller must Enlist it.
func (u *Unsent) Inc() uint32 { return u.reads.Add(1) }

// Take returns the count, and starts it again.
func (u *Unsent) Take() uint32 { return u.reads.Swap(0) }

// Kept has the Unsent counts that are not zero.
type Kept struct{ table[*Unsent] }

// NewKept returns an empty one.
func NewKept() *Kept { return &Kept{newTable[*Unsent]()} }

// Enlist has the next Drain visit a count of the key with that ring.Hash, unless it returns Full.
func (k *Kept) Enlist(hash uint64, key string, count *Unsent) Load {
	s := k.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	listed, load := s.find(k.scramble, hash, key)
	if listed == nil {
		return load
	}
	if earlier := *listed; earlier != nil { // the key has had another entry, or is in two caches
		count.reads.Add(earlier.Take())
	}
	*listed = count
	return load
}

// Drain takes the counts into visit, as Tally.Drain does.
func (k *Kept) Drain(visit func(hash uint64, key string, count uint32)) {
	k.table.Drain(func(hash uint64, key string, listed **Unsent) {
		visit(hash, key, (*listed).Take())
		*listed = nil // or an evicted entry would stay in memory
	})
}
