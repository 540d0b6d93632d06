package hold

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// maxHolds caps the holds that wait for one node, and those in one message.
const maxHolds = 1 << 16

// Link is one link to a node, as far as freshness goes.
type Link struct {
	table *Table
	id    string
	wake  func()
	urged atomic.Bool
	heard atomic.Uint64 // the node's count of invalidations

	// The table's lock guards the rest.
	view      *lease.View
	name      string
	listening bool // it has answered a ping, and is not broken
	broken    bool
	// The client has seen all that the node sent before pinged.
	pinged, term time.Duration

	asked    []*Hold   // not sent yet
	sent     [][]*Hold // by message, oldest first
	waiting  int
	released []uint64
}

// NewLink returns the link to a node, which counts once it has shown its view.
// wake must have Requests called soon, and must not block.
func (t *Table) NewLink(id string, wake func()) *Link {
	return &Link{table: t, id: id, wake: wake, term: lease.Term}
}

// Hear records the count of invalidations that a frame carries.
func (l *Link) Hear(invalidations uint64) { l.heard.Store(invalidations) }

func (l *Link) ask(h *Hold) bool {
	if l.waiting == maxHolds {
		return false
	}
	h.since = l.heard.Load()
	l.asked, l.waiting = append(l.asked, h), l.waiting+1
	return true
}

func (l *Link) release(h *Hold) {
	if !l.broken {
		l.released = append(l.released, h.hash)
	}
}

func (l *Link) urge() {
	if !l.urged.Swap(true) {
		l.wake()
	}
}

// Requests returns what the next frame must carry, or nil.
func (l *Link) Requests() *pb.Holds {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.urged.Store(false)
	l.waiting -= len(l.asked)
	l.asked = slices.DeleteFunc(l.asked, func(h *Hold) bool { return !h.Pending() }) // given up already
	l.waiting += len(l.asked)
	if len(l.asked)+len(l.released) == 0 {
		return nil
	}
	requests := &pb.Holds{Asked: make([]uint64, len(l.asked)), Since: make([]uint64, len(l.asked))}
	for i, h := range l.asked {
		requests.Asked[i], requests.Since[i] = h.hash, h.since
	}
	if len(l.asked) > 0 {
		l.sent, l.asked = append(l.sent, l.asked), nil
	}
	if requests.Released, l.released = l.released, nil; len(requests.Released) > maxHolds {
		requests.Released, l.released = requests.Released[:maxHolds], requests.Released[maxHolds:]
		l.urge()
	}
	return requests
}

// Answer settles the holds of the oldest request.
func (l *Link) Answer(answer *pb.HoldsAnswer) error {
	l.table.mu.Lock()
	if len(l.sent) == 0 {
		l.table.mu.Unlock()
		return errors.New("the node answered holds that were not asked for")
	}
	holds, refusals := l.sent[0], answer.GetRefused()
	l.sent[0], l.sent, l.waiting = nil, l.sent[1:], l.waiting-len(holds)
	for i, h := range holds {
		if len(refusals) > 0 && int(refusals[0]) == i {
			refusals = refusals[1:]
			h.state.Store(refused)
		} else if !h.state.CompareAndSwap(pending, granted) {
			l.release(h) // it was given up while it waited
		}
	}
	l.table.mu.Unlock()
	tell(holds)
	return nil
}
