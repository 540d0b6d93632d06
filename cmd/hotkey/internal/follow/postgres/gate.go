package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	// maxPending is far more than a server has connections, each of which can stall one commit.
	maxPending = 50_000
	// A commit is nearly always visible within microseconds, so the first few tries do not pause.
	eagerTries = 3
	maxPause   = 20 * time.Millisecond
)

var errGateFull = errors.New("commits arrive faster than the server says whether they are visible")

// pending is changes that wait for some transactions to end.
type pending struct {
	xids    []uint32
	changes *follow.Changes
	applied chan struct{} // closed afterwards, if it is not nil
}

// gate keeps changes back until queries see them. A commit reaches the stream
// sooner than that, by hours if it waits for a synchronous standby, and a reader
// that was told at once would load the old row again and keep it.
type gate struct {
	sink   follow.Sink
	count  *atomic.Int64 // of all that is pending
	bytes  atomic.Int64
	wakeUp chan struct{}

	mu      sync.Mutex
	arrived []pending
	askedAt time.Time // of the query that is under way, if any
}

func newGate(sink follow.Sink, count *atomic.Int64) *gate {
	return &gate{sink: sink, count: count, wakeUp: make(chan struct{}, 1)}
}

func (g *gate) add(p pending) error {
	if g.count.Add(1) > maxPending {
		return errGateFull
	}
	if g.bytes.Load()+int64(p.changes.Bytes()) > 2*follow.MaxBytes {
		p.changes.Shrink()
	}
	g.bytes.Add(int64(p.changes.Bytes()))
	g.mu.Lock()
	defer g.mu.Unlock()
	g.arrived = append(g.arrived, p)
	signal.Send(g.wakeUp)
	return nil
}

// run holds all that is pending against one snapshot, so a stalled commit holds up no other.
func (g *gate) run(ctx context.Context, take func(context.Context) (snapshot, error)) error {
	var waiting []pending
	for tries := 0; ; tries++ {
		var again <-chan time.Time
		if len(waiting) > 0 {
			again = time.After(min(time.Duration(tries-eagerTries)*time.Millisecond, maxPause))
		}
		select {
		case <-g.wakeUp:
			tries = 0
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
		if g.count.Load() == 0 { // the last answer served what woke it
			continue
		}
		g.setAskedAt(time.Now())
		now, err := take(ctx)
		if err != nil {
			return err
		}
		// What a snapshot shows stays visible, so it also serves commits that arrived after the query left.
		g.mu.Lock()
		waiting, g.arrived, g.askedAt = append(waiting, g.arrived...), nil, time.Time{}
		g.mu.Unlock()
		waiting = slices.DeleteFunc(waiting, func(p pending) bool { return g.pass(p, now) })
	}
}

func (g *gate) setAskedAt(t time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.askedAt = t
}

// checkedUpTo returns t, or the earlier time since which commits have waited for an answer.
func (g *gate) checkedUpTo(t time.Time) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.askedAt.IsZero() && g.askedAt.Before(t) {
		return g.askedAt
	}
	return t
}

func (g *gate) pass(p pending, now snapshot) bool {
	if slices.ContainsFunc(p.xids, now.hides) {
		return false
	}
	g.sink.Apply(p.changes)
	g.count.Add(-1)
	g.bytes.Add(-int64(p.changes.Bytes()))
	if p.applied != nil {
		close(p.applied)
	}
	return true
}
