//go:build linux

package faults

import (
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
)

// The node is neither restarted nor forgotten.
func TestOneNodeDeadForGood(t *testing.T) {
	w := scenario(t)
	dead := w.nodes[1]
	time.Sleep(lease.Term) // so that no value is left from the start
	before := w.loadsPerRead()
	var killed time.Time
	w.disturb(func() {
		killed = now()
		w.stop(syscall.SIGKILL, dead)
		w.settle(w.running()...)
	})
	time.Sleep(killed.Add(12 * time.Second).Sub(now()))
	recovery := period{killed, now()}
	after := w.loadsPerRead()
	calm := period{recovery.until, now()}
	v := w.finish().requirePromises()

	ownerOf := w.owners()
	share := ratio(len(where(quietKeys, func(key string) bool { return ownerOf(key) == dead })), len(quietKeys))
	reloads, later := v.reloadsPerValue(recovery), v.reloadsPerValue(calm)
	t.Logf("the node owned %.2f of the values; reloads for each value, by client: %.2f; after 12 s %.2f", share, reloads, later)
	t.Logf("loads in 1,000 reads: %.1f before the kill, %.1f from %v after it", 1000*before, 1000*after, round(calm.from.Sub(killed)))
	assert.GreaterOrEqual(t, slices.Min(reloads), share, "values outlived their owner")
	for _, i := range w.promptClients() {
		assert.LessOrEqual(t, reloads[i], 1.25*share, "client%d", i+1)
		assert.Zero(t, later[i], "client%d", i+1)
	}
	if !testing.Short() { // on a busy machine, reads and writes keep to no steady ratio
		assert.Less(t, after, 1.2*before)
	}
}

// promptClients returns the indexes of the clients whose loads are bounded. In the
// short form a busy machine may earn some a short lease, and each lapse of that costs loads.
func (w *world) promptClients() (indexes []int) {
	for i, one := range w.workers {
		slow := slices.ContainsFunc(w.nodes, func(n *node) bool { return n.calledSlow(one.name) })
		if slow {
			w.t.Logf("%s had a short lease", one.name)
		}
		if !slow || !testing.Short() {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// loadsPerRead watches all clients for longer than a value lasts without a lease.
func (w *world) loadsPerRead() float64 {
	count := func() (loads, reads uint64) {
		for _, s := range each(w.workers, w.status) {
			loads, reads = loads+s.Loads, reads+s.Hits+s.Misses
		}
		return loads, reads
	}
	loadsBefore, readsBefore := count()
	time.Sleep(lease.Term + time.Second)
	loads, reads := count()
	return ratio(loads-loadsBefore, reads-readsBefore)
}

func TestRollingRestart(t *testing.T) {
	w := scenario(t)
	var from time.Time
	w.disturb(func() {
		from = now()
		for i, n := range w.nodes {
			if i > 0 {
				time.Sleep(5 * time.Second)
			}
			w.stop(syscall.SIGTERM, n)
			time.Sleep(lease.Term) // a node that is back sooner costs one reload, not two
			w.serve(n)
			w.awaitMembers(w.nodes...)
		}
	})
	v := w.finish().requirePromises()
	reloads := v.reloadsPerValue(period{from, now()})
	t.Logf("reloads for each value, by client: %.2f", reloads)
	assert.GreaterOrEqual(t, slices.Min(reloads), 1.0, "values outlived their owner")
	for _, i := range w.promptClients() {
		// On a busy machine a client may still be excusing one node when the next stops.
		assert.LessOrEqual(t, reloads[i], byForm(3, 2.5), "client%d", i+1)
	}
	assert.Zero(t, v.unconfirmed(), "invalidations failed")
}

// reloadsPerValue returns each client's loads of quiet keys, over the number of those.
func (v *verdict) reloadsPerValue(p period) []float64 {
	return each(v.journals, func(j Journal) float64 { return ratio(len(within(p, j.QuietLoads)), len(quietKeys)) })
}

func TestTwoNodesDown(t *testing.T) {
	w := scenario(t)
	w.outlast(w.nodes[1:]...)
}

func TestAllNodesDown(t *testing.T) {
	w := scenario(t)
	w.outlast(w.nodes...)
}

// outlast keeps too many nodes down for any lease, and measures the load on the origin.
func (w *world) outlast(nodes ...*node) {
	var down period
	w.disturb(func() {
		w.stop(syscall.SIGKILL, nodes...)
		down = lasting(outage() + lease.Term)
		w.serve(nodes...)
	})
	v := w.finish().requirePromises()

	// A hot key is refreshed ahead, at a random time. A cold one waits for its value to run out.
	median, longest, peak := v.reloadsWithoutLease(quiet, down)
	keptMedian, _, _ := v.reloadsWithoutLease(keptQuiet, down)
	if !testing.Short() {
		assert.InDelta(w.t, 3.5, median.Seconds(), 0.5)
		assert.LessOrEqual(w.t, longest, lease.Term)
		assert.Less(w.t, peak, 1.0/3)
		assert.InDelta(w.t, 3.75, keptMedian.Seconds(), 0.5)
	}
}

// reloadsWithoutLease returns the times between a client's loads of one key, and
// the largest share of the cached values that was loaded again at one moment.
func (v *verdict) reloadsWithoutLease(k kind, p period) (median, longest time.Duration, peak float64) {
	v.t.Helper()
	const slot = 100 * time.Millisecond
	var gaps []time.Duration
	bySlot, repeatsBySlot := map[time.Time]int{}, map[time.Time]int{}
	for _, journal := range v.journals {
		last := map[string]time.Time{}
		for _, load := range where(journal.QuietLoads, func(m Moment) bool { return m.in(p) && k.has(m.Key) }) {
			at := load.At.Truncate(slot)
			if bySlot[at]++; !last[load.Key].IsZero() {
				gaps = append(gaps, load.At.Sub(last[load.Key]))
				repeatsBySlot[at]++
			}
			last[load.Key] = load.At
		}
	}
	copies := clients * k.count
	require.GreaterOrEqual(v.t, len(gaps), copies, "too few reloads")
	slices.Sort(gaps)
	median, longest = gaps[len(gaps)/2], gaps[len(gaps)-1]
	most, mostRepeats := slices.Max(slices.Collect(maps.Values(bySlot))), slices.Max(slices.Collect(maps.Values(repeatsBySlot)))
	v.t.Logf("%d reloads of %s* came %v to %v apart, median %v; at most %d of the %d cached values in one %v, and %d after the first wave",
		len(gaps), k.prefix, round(gaps[0]), round(longest), round(median), most, copies, slot, mostRepeats)
	return median, longest, ratio(mostRepeats, copies)
}
