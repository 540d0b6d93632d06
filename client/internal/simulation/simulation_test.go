package simulation

import (
	"cmp"
	"flag"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/race"
	"github.com/hotkey/hotkey/ring"
)

var (
	schedules = flag.Int("schedules", 100, "how many schedules to draw")
	firstSeed = flag.Int("seed", 0, "the seed of the first schedule")
)

// keys begins with two that share a slot of the directory, and a partition.
var keys = append(twins(), "a:1", "a:2", "b:1", "b:2")

func twins() []string {
	// Found by search: the upper halves of their hashes are equal.
	first, second := "t:4491900", "t:13769947"
	if x, y := ring.Hash(first), ring.Hash(second); x>>32 != y>>32 || ring.PartitionOf(x) != ring.PartitionOf(y) {
		panic("the twins do not collide")
	}
	return []string{first, second}
}

const (
	warmUp   = 7 * time.Second
	troubled = 30 * time.Second
	// Faults last up to maxFault. healing leaves time to show what they have left stale.
	maxFault = 12 * time.Second
	healing  = maxFault + 10*time.Second
)

// drawSchedule runs one seed's cluster, traffic and faults.
func drawSchedule(seed int) *world {
	w := newWorld(seed)
	for range pick(w, []int{2, 3, 3, 3, 4}) {
		w.addSite(2)
	}
	w.run(2 * time.Second)
	for i := range 3 {
		c := w.addClient(i > 0, pick(w, []int{3, len(keys)}))
		c.loadTime = pick(w, []time.Duration{3 * ms, 30 * ms, 600 * ms})
		var busy string
		c.every(0, 4*time.Second, func() { busy = pick(w, keys) })
		c.every(0, 100*ms, func() { c.get(pick(w, []string{pick(w, keys), cmp.Or(busy, keys[0])})) })
	}
	// Frequent writes find the races, and rare ones do not hide an invalidation that was lost.
	w.keepWriting(pick(w, []time.Duration{100 * ms, time.Second, 4 * time.Second}))
	w.run(warmUp)

	kinds, count := faults, w.random.IntN(16)
	if w.chance(0.25) {
		kinds, count = nil, 0
	}
	for range count {
		fault := pick(w, kinds)
		w.after(w.between(0, troubled), func() { fault(w, w.between(0, maxFault)) })
	}
	if w.ledger.faults = count; w.chance(0.4) {
		w.ledger.faults++
		w.after(w.between(0, troubled), func() { stutter(w, w.between(0, maxFault)) })
	}
	w.run(troubled + healing)
	return w
}

func (w *world) keepWriting(every time.Duration) {
	w.after(w.between(0, 2*every), func() {
		key := pick(w, keys)
		if w.chance(0.1) {
			key = "a:*"
		}
		w.writeAnywhere(key)
		if w.chance(0.2) { // a second write, hard on the first's heels
			w.after(w.between(0, 3*ms), func() { w.writeAnywhere(key) })
		}
		w.keepWriting(every)
	})
}

func (w *world) writeAnywhere(key string) {
	n := w.anyNode()
	if n == nil || w.chance(0.5) {
		c := pick(w, w.clients)
		c.step(func() { c.write(key) })
		return
	}
	n.step(func() {
		// It may have given up on a node that has not answered.
		n.write(key, slices.DeleteFunc(slices.Clone(n.view.Owners), func(id string) bool { return id != n.id && w.chance(0.15) }))
	})
}

func TestNoScheduleHasAStaleRead(t *testing.T) {
	count := *schedules
	if race.Enabled {
		count = min(count, 10) // nothing here runs side by side
	}
	var (
		mu      sync.Mutex
		total   tally
		workers sync.WaitGroup
	)
	for worker := range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := *firstSeed + worker; seed < *firstSeed+count && !t.Failed(); seed += runtime.GOMAXPROCS(0) {
				w := drawSchedule(seed)
				if len(w.ledger.stale) > 0 {
					t.Errorf("a stale read with -seed %d: %s", seed, w.ledger.stale[0])
				}
				for _, c := range w.clients {
					assert.True(t, c.core.Holds.Whole(), "with -seed %d, the leases of %s did not return", seed, c.host)
				}
				mu.Lock()
				total.add(w.ledger.tally)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("%+v", total)
	require.Greater(t, total.hits, total.reads/3, "the caches are used")
	require.Greater(t, total.strict, total.weak/3, "the strict form is tried")
}
