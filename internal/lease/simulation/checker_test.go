package simulation

import (
	"fmt"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
)

// bound is how long a fault may keep a value stale, and how long it counts as recent.
const bound = 5 * time.Second

// checker holds every read to the promise of freshness.
type checker struct {
	tally
	violation string
	stale     bool // the violation is a stale read

	ongoing   int // faults
	disturbed time.Duration
	// For each key, the latest invalidation that reads must reflect by now.
	due [keyCount]invalidation
}

type invalidation struct {
	called, confirmed time.Duration
	form              string
}

type tally struct {
	faults                  int
	reads, hits, leasedHits int // a leased hit is of a value too old to serve without one
	strict, weak            int // confirmed invalidations
}

func (t *tally) add(other tally) {
	t.faults += other.faults
	t.reads += other.reads
	t.hits += other.hits
	t.leasedHits += other.leasedHits
	t.strict += other.strict
	t.weak += other.weak
}

func (w *world) disturb() { w.disturbed = w.now }

func (w *world) calm() bool { return w.ongoing == 0 && w.now >= w.disturbed+bound }

// watch counts a missing node, or a change that is still spreading, as a fault.
func (w *world) watch() {
	w.repeat(200*ms, func() {
		if !w.whole() {
			w.disturb()
		}
	})
}

func (w *world) whole() bool {
	running := w.running()
	for _, n := range running {
		if !n.admitted() || !n.view.Equal(running[0].view) || len(n.view.Nodes) != len(running) {
			return false
		}
	}
	return len(running) > 0
}

// confirm records that Invalidate has returned nil.
func (w *world) confirm(key int, called time.Duration) {
	confirmed := w.now
	enforce := func(form string) {
		if called > w.due[key].called {
			w.due[key] = invalidation{called, confirmed, form}
		}
	}
	if w.calm() {
		w.strict++
		enforce("strict")
	} else {
		w.weak++
		w.after(bound, func() { enforce("weak") })
	}
}

func (w *world) checkRead(c *client, key int, v *value) {
	if due := w.due[key]; v.began < due.called {
		w.stale = true
		w.fail("%s form: client %d read key %d as loaded at %v, %v after an invalidation was confirmed",
			due.form, c.host-machines, key, v.began.Round(ms), (w.now - due.confirmed).Round(ms))
	}
}

func (w *world) checkRecovery() {
	if !w.calm() {
		w.fail("recovery: the cluster has not settled")
	}
	for i, c := range w.clients {
		if !lease.NewStamp(0, c.holder.Lease(), true).Fresh(c.clock()) {
			w.fail("recovery: client %d has no current lease", i)
		}
	}
}

func (w *world) fail(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf("at %v, ", w.now.Round(ms)) + fmt.Sprintf(format, args...)
	}
}
