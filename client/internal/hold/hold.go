package hold

import (
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/ring"
)

// The states of a Hold.
const (
	pending uint32 = iota
	granted
	refused // or released
)

// Hold covers the loads of one key that begin after it was asked for.
type Hold struct {
	state  atomic.Uint32
	lease  *Lease
	link   *Link // nil unless an owner is asked
	holder Holder
	hash   uint64
	since  uint64
}

// Holder hears that its hold has been granted or refused.
type Holder interface{ Settled(*Hold) }

// Ask asks for a hold on the key with that ring.Hash, before its load begins.
// It returns nil if the load's result cannot be kept.
//
// During a fault there is nobody to ask. The hold is then granted at once, and
// its values last only lease.Term.
func (t *Table) Ask(hash uint64, holder Holder, now time.Duration) *Hold {
	h := &Hold{lease: t.alone, holder: holder, hash: hash}
	if t.alone == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		h.lease, h.link = t.leaseOf(ring.PartitionOf(hash))
	}
	switch {
	case h.link != nil:
		if !h.link.ask(h) {
			return nil
		}
	case t.Starting(now):
		return nil
	default:
		h.state.Store(granted)
	}
	return h
}

// Stamp returns the stamp of a load that begins under the hold.
func (h *Hold) Stamp(start time.Duration) Stamp { return Stamp{start, h.lease} }

// Pending reports whether the owner has yet to answer.
func (h *Hold) Pending() bool { return h.state.Load() == pending }

// Granted reports whether the results of its loads may be served.
func (h *Hold) Granted() bool { return h.state.Load() == granted }

// Current reports whether the hold is worth beginning another load under.
func (h *Hold) Current() bool {
	return h != nil && !h.lease.ended.Load() && h.state.Load() != refused
}

// Urge sends the request now, where it would wait for the next report.
func (h *Hold) Urge() {
	if h.Pending() {
		h.link.urge()
	}
}

// Release gives the hold up. Nothing may be served under it afterwards, unless
// its lease has ended.
func (h *Hold) Release() {
	if h == nil || h.link == nil {
		return
	}
	h.link.table.mu.Lock()
	defer h.link.table.mu.Unlock()
	if h.state.Swap(refused) == granted {
		h.link.release(h)
	}
}

func tell(holds []*Hold) {
	for _, h := range holds {
		h.holder.Settled(h)
	}
}
