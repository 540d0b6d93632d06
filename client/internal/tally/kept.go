package tally

import "sync/atomic"

// Unsent counts the hits of a cold key since its last report. It lies in the key's entry
// in a cache, which a hit has just read, so that only the first of them looks up a table.
type Unsent struct{ state atomic.Uint32 }

// The state is a number of reads, above a bit which says that a Kept has them.
const enlisted, oneRead = 1, 2

// Inc counts one read, and returns the count. If it is not listed, the caller must Enlist it, even
// when an earlier reader is about to: that one may stall, and a Drain would then miss this read too.
func (u *Unsent) Inc() (count uint32, listed bool) {
	state := u.state.Add(oneRead)
	return state / oneRead, state&enlisted != 0
}

func (u *Unsent) take() uint32 { return u.state.Swap(0) / oneRead }

// Kept has the Unsent counts that are not zero.
type Kept struct{ table[*Unsent] }

// NewKept returns an empty one.
func NewKept() *Kept { return &Kept{newTable[*Unsent]()} }

// Enlist has the next Drain visit a count of the key with that ring.Hash.
// If it returns Full, it has dropped so many reads instead.
func (k *Kept) Enlist(hash uint64, key string, count *Unsent) (load Load, dropped uint32) {
	s := k.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := count.state.Load(); state == 0 || state&enlisted != 0 {
		return Unchanged, 0 // another reader was quicker
	}
	listed, load := s.find(k.scramble, hash, key)
	if listed == nil {
		return load, count.take()
	}
	var inherited uint32
	if earlier := *listed; earlier != nil { // the key has had another entry, or is in two caches
		inherited = earlier.take()
	}
	count.state.Add(inherited*oneRead + enlisted)
	*listed = count
	return load, 0
}

// Drain takes the counts into visit, as Tally.Drain does.
func (k *Kept) Drain(visit func(hash uint64, key string, count uint32)) {
	k.table.Drain(func(hash uint64, key string, listed **Unsent) {
		visit(hash, key, (*listed).take())
		*listed = nil // or an evicted entry would stay in memory
	})
}
