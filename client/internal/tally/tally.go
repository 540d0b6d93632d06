// Package tally sums a client's reads by key between two reports, without
// allocating and within fixed bounds.
package tally

import "math"

// Load says how full the part of a Tally is that a new key went to.
type Load uint8

// The loads that a caller must act on.
const (
	Unchanged Load = iota
	First          // it was empty
	Crowded        // it should be drained now
	Full           // the reads were not counted
)

// Tally counts reads. It is safe for concurrent use, except that only one Drain may run at a time.
type Tally struct{ table[uint32] }

// New returns an empty tally.
func New() *Tally { return &Tally{newTable[uint32]()} }

// Add counts reads of a key with that ring.Hash, and returns its count since the last Drain.
func (t *Tally) Add(hash uint64, key string, reads uint32) (count uint32, load Load) {
	s := t.shard(hash)
	s.mu.Lock()
	sum, load := s.find(t.scramble, hash, key)
	if sum != nil {
		count = plus(*sum, reads)
		*sum = count
	}
	s.mu.Unlock()
	return count, load
}

func plus(a, b uint32) uint32 { return a + min(b, math.MaxUint32-a) }
