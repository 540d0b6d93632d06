// Package hold is a client's side of freshness. A hold is an owner's promise to
// tell this client when a key is invalidated. A lease is the proof that the
// client has not missed such a word. docs/guarantees.md has the argument.
//
// The package is passive: it takes each link's messages, in order, and the time.
package hold

import (
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
)

// Lease is one unbroken period in which a client listened to the owner of one
// partition, and to every other node but one, all naming that owner.
type Lease struct {
	// Once the lease has ended, it keeps a proof that nobody advances.
	proof atomic.Pointer[proof]
	ended atomic.Bool
	// cutoff ends its values early, once the partition has a lease again.
	cutoff atomic.Int64
}

// handover is how long values outlast the start of the next lease. Until they are
// gone, the strict form does not hold; meanwhile those that are read are reloaded.
const handover = time.Second

// proof is shared by the leases of all partitions with one standing.
type proof struct {
	standing
	// until is the oldest of the answered pings, plus its link's term.
	until atomic.Int64
	// term is the shortest of those links' terms.
	term atomic.Int64
}

// standing is who a lease listens to.
type standing struct {
	owner *Link
	// excused is the name of the one node that is not listened to, if any.
	// It has agreed with the others, or been retired, since agreedAt.
	excused  string
	agreedAt time.Duration
}

const never = clock.Forever

func newLease(p *proof) *Lease {
	l := &Lease{}
	l.proof.Store(p)
	l.cutoff.Store(int64(never))
	return l
}

// fixed returns a lease with a proof that never changes.
func fixed(until time.Duration) *Lease {
	p := &proof{}
	p.until.Store(int64(until))
	p.term.Store(int64(lease.Term))
	return newLease(p)
}

// Stamp says how long the result of a load can be trusted.
type Stamp struct {
	start time.Duration
	lease *Lease
}

// Until returns when the result stops being fresh, unless the lease advances.
func (s Stamp) Until() time.Duration {
	p := s.lease.proof.Load()
	return min(max(s.start+time.Duration(p.term.Load()), time.Duration(p.until.Load())), time.Duration(s.lease.cutoff.Load()))
}

// Renewable reports whether a pong can still put off Until.
func (s Stamp) Renewable() bool { return !s.lease.ended.Load() }

// Short reports whether the lease is a slow client's, which is always about to end.
func (s Stamp) Short() bool { return time.Duration(s.lease.proof.Load().term.Load()) < lease.Term }
