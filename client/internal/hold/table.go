package hold

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/ring"
)

// Table has a client's lease for each partition. Its lock comes after a store's,
// and it calls no Holder while it has it.
type Table struct {
	alone      *Lease // for a client that has no cluster to fall behind
	whole      atomic.Bool
	started    chan struct{} // closed once every partition has had a lease
	hearsAgain atomic.Bool

	mu      sync.Mutex
	links   []*Link // that have shown a view
	hears   bool    // at least one of any two nodes
	proofs  []*proof
	renewed chan struct{} // closed at the next pong, if anyone waits for that
	// For each partition, its place in proofs plus one, or 0 while it has no lease.
	places [ring.Partitions]uint16
	leases map[int]*Lease // by partition, made when first asked for
	// gaps has, for each partition without a lease, what its values go by meanwhile.
	gaps map[int]gap
}

// gap is the time between two leases of a partition. Either field may be nil.
type gap struct {
	before *Lease // that has ended
	during *Lease // for the loads that begin meanwhile; it never had a proof
}

// NewTable returns the table of a client that has no link yet.
func NewTable() *Table {
	return &Table{started: make(chan struct{}), leases: map[int]*Lease{}, gaps: map[int]gap{}}
}

// Alone returns the table of a standalone client, which grants every hold.
func Alone() *Table {
	t := NewTable()
	t.alone = fixed(never)
	t.whole.Store(true)
	close(t.started)
	return t
}

// IsAlone reports whether all invalidations come from this process.
func (t *Table) IsAlone() bool { return t.alone != nil }

// Whole reports whether every partition has a lease.
func (t *Table) Whole() bool { return t.whole.Load() }

// Started is closed once the table has first been whole. Until then, but for no
// longer than lease.Term, a key without a lease cannot be kept.
func (t *Table) Started() <-chan struct{} { return t.started }

// Starting reports whether the client is too new to have its leases. That is no fault.
func (t *Table) Starting(now time.Duration) bool {
	return now < lease.Term && !signal.Closed(t.started)
}

// HearsAgain reports, once, the end of a time in which a write could be confirmed
// by nodes that the client was not linked to.
func (t *Table) HearsAgain() bool { return t.hearsAgain.Load() && t.hearsAgain.Swap(false) }

// ShortestTerm returns the length of the shortest lease on any link.
func (t *Table) ShortestTerm() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	shortest := lease.Term
	for _, l := range t.links {
		shortest = min(shortest, l.term)
	}
	return shortest
}

// Show records the view that a node has sent.
func (l *Link) Show(view *lease.View, now time.Duration) {
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.view == nil {
		t.links = append(t.links, l)
	}
	l.view, l.name = view, view.Node(l.id).Name
	t.review(now)
}

// Pong records that a node has answered the ping that was sent at that time.
func (l *Link) Pong(sent, now time.Duration) {
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.pinged = max(l.pinged, sent); !l.listening {
		l.listening = true
		t.review(now)
	}
	if t.advance(); t.renewed != nil {
		close(t.renewed)
		t.renewed = nil
	}
}

// Renewed is closed at the next pong.
func (t *Table) Renewed() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.renewed == nil {
		t.renewed = make(chan struct{})
	}
	return t.renewed
}

// SetTerm gives the link a short lease, or the usual one back.
func (l *Link) SetTerm(term time.Duration) {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.term = min(term, lease.Term)
	l.table.advance()
}

// Break records that the link is gone, and refuses the holds that wait on it.
func (l *Link) Break(now time.Duration) {
	t := l.table
	t.mu.Lock()
	// Twice, so that even a node that no roster lists any more is excused for a while.
	l.listening = false
	t.review(now)
	t.links = slices.DeleteFunc(t.links, func(other *Link) bool { return other == l })
	t.review(now)
	waiting := append(slices.Concat(l.sent...), l.asked...)
	l.broken, l.sent, l.asked, l.released = true, nil, nil, nil
	for _, h := range waiting {
		h.state.Store(refused)
	}
	t.mu.Unlock()
	tell(waiting)
}

// review ends the leases that a change of links or views has broken, and begins
// those that it allows.
func (t *Table) review(now time.Duration) {
	poll, old := newPoll(t.links), t.proofs
	hears := len(poll.listening) > 0 && len(poll.unheard) <= 1
	if hears && !t.hears && !t.Starting(now) {
		t.hearsAgain.Store(true)
	}
	t.proofs, t.hears = nil, hears
	whole := true
	for partition, place := range &t.places {
		var next standing
		var ok bool
		if place != 0 {
			next, ok = poll.extend(old[place-1].standing, partition, now)
		}
		if !ok {
			t.end(partition)
			next, ok = poll.begin(partition)
		}
		if t.places[partition], whole = 0, whole && ok; !ok {
			continue
		}
		shared := slices.IndexFunc(t.proofs, func(p *proof) bool { return p.owner == next.owner && p.standing == next })
		if shared < 0 {
			shared, t.proofs = len(t.proofs), append(t.proofs, &proof{standing: next})
		}
		t.places[partition] = uint16(shared + 1)
	}
	t.advance()
	t.closeGaps(now)
	for partition, held := range t.leases {
		held.proof.Store(t.proofs[t.places[partition]-1])
	}
	if t.whole.Store(whole); whole && !signal.Closed(t.started) {
		close(t.started)
	}
}

func (t *Table) end(partition int) {
	if held := t.leases[partition]; held != nil {
		held.ended.Store(true)
		delete(t.leases, partition)
		t.gaps[partition] = gap{before: held}
	}
}

func (t *Table) closeGaps(now time.Duration) {
	for partition, g := range t.gaps {
		if t.places[partition] == 0 {
			continue
		}
		for _, old := range []*Lease{g.before, g.during} {
			if old != nil {
				old.cutoff.Store(int64(now + handover))
			}
		}
		delete(t.gaps, partition)
	}
}

// advance brings each proof up to the latest pongs.
func (t *Table) advance() {
	heardAll := never
	for _, l := range t.links {
		if l.listening {
			heardAll = min(heardAll, l.pinged)
		}
	}
	for _, p := range t.proofs {
		// One invalidation must not be able to slip past this node and, later, past another.
		if p.excused != "" && heardAll >= p.agreedAt+lease.Outlast(lease.ConfirmWithin) {
			p.excused, p.agreedAt = "", 0
		}
		until, term := never, lease.Term
		for _, l := range t.links {
			if l.listening && l.name != p.excused {
				until, term = min(until, l.pinged+l.term), min(term, l.term)
			}
		}
		p.term.Store(int64(term))
		p.until.Store(int64(until))
	}
}

// leaseOf returns the lease in force for a partition, and its owner's link. During
// a gap it returns no link, and a lease that has already ended.
func (t *Table) leaseOf(partition int) (*Lease, *Link) {
	place := t.places[partition]
	if place == 0 {
		g := t.gaps[partition]
		if g.during == nil {
			g.during = fixed(0)
			g.during.ended.Store(true)
			t.gaps[partition] = g
		}
		return g.during, nil
	}
	if t.leases[partition] == nil {
		t.leases[partition] = newLease(t.proofs[place-1])
	}
	return t.leases[partition], t.proofs[place-1].owner
}
