package lease

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// Term is how long a client may serve a value without proof that it has
	// missed no invalidation.
	Term = 4 * time.Second
	// PingInterval is how often a client asks each node for that proof.
	PingInterval = time.Second
	// AckTimeout is how long a node waits for clients to apply an invalidation
	// before it closes their links.
	AckTimeout = time.Second
)

// Lease is one unbroken period in which a client had a link to every node of
// the roster, all showing one view.
type Lease struct {
	// The client has seen all that any node sent before this time. It stops
	// moving when the lease ends.
	proof atomic.Int64
}

// Forever returns the lease of a client that has no cluster to fall behind.
func Forever() *Lease {
	l := &Lease{}
	l.proof.Store(math.MaxInt64 / 2)
	return l
}

// Stamp says how long the result of a load can be trusted.
type Stamp struct {
	start time.Duration
	lease *Lease
}

// NewStamp stamps a load that begins now, under the current lease or nil. The
// lease covers it only if the key's owner has announced the key hot: an owner
// tells nobody about the invalidation of a cold key.
func NewStamp(now time.Duration, current *Lease, announced bool) Stamp {
	if !announced {
		current = nil
	}
	return Stamp{now, current}
}

// Proven returns the latest time at which the value is known to have been fresh.
func (s Stamp) Proven() time.Duration {
	if s.lease == nil {
		return s.start
	}
	return max(s.start, time.Duration(s.lease.proof.Load()))
}

// Fresh reports whether the value may be served at now.
func (s Stamp) Fresh(now time.Duration) bool { return now < s.Proven()+Term }

// Holder is a client's side of the lease. The caller serialises its methods,
// and must have applied all earlier messages of a link before it calls one.
type Holder struct {
	links   map[string]*link // by node id
	current *Lease
}

type link struct {
	view     *View
	answered bool
	proof    time.Duration
}

// Lease returns the current lease, or nil.
func (h *Holder) Lease() *Lease { return h.current }

// Show records the view that a node has sent.
func (h *Holder) Show(node string, view *View) {
	if h.links == nil {
		h.links = map[string]*link{}
	}
	if h.links[node] == nil {
		h.links[node] = &link{}
	}
	h.links[node].view = view
	h.current = nil
	h.review()
}

// Pong records that a node has answered the ping that was sent at that time.
func (h *Holder) Pong(node string, sent time.Duration) {
	if l := h.links[node]; l != nil {
		l.answered, l.proof = true, max(l.proof, sent)
		h.review()
	}
}

// Break records that the link to a node is gone.
func (h *Holder) Break(node string) {
	if h.links[node] != nil {
		delete(h.links, node)
		h.current = nil
		h.review()
	}
}

func (h *Holder) review() {
	if h.current == nil {
		if !h.agreed() {
			return
		}
		h.current = &Lease{}
	}
	oldest := time.Duration(math.MaxInt64)
	for _, l := range h.links {
		oldest = min(oldest, l.proof)
	}
	h.current.proof.Store(int64(oldest))
}

// agreed reports whether all links show one view, and reach all of its roster.
func (h *Holder) agreed() bool {
	var view *View
	for _, l := range h.links {
		if !l.answered || view != nil && !view.Equal(l.view) {
			return false
		}
		view = l.view
	}
	if view == nil || len(view.Nodes) == 0 {
		return false
	}
	for _, node := range view.Nodes {
		if h.links[node.ID] == nil {
			return false
		}
	}
	return true
}
