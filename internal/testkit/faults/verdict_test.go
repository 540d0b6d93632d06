//go:build linux

package faults

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/testkit/history"
)

// verdict is what a scenario's journals add up to.
type verdict struct {
	t *testing.T
	history.Report
	journals               []Journal
	hits, hotInvalidations uint64
	flickers               int
}

// finish stops the traffic, and holds every read against every invalidation.
func (w *world) finish() *verdict {
	w.t.Helper()
	for _, one := range w.workers {
		call[struct{}](w.t, one, "Stop", struct{}{})
	}
	v := &verdict{t: w.t}
	var logs []*history.Log
	for _, one := range w.workers {
		journal := call[Journal](w.t, one, "Finish", struct{}{})
		log, err := history.Decode(bytes.NewReader(journal.History))
		require.NoError(w.t, err)
		logs, v.journals = append(logs, log), append(v.journals, journal)
		if testing.Short() {
			// A busy machine pauses processes too, and a pause weakens the promise.
			w.faults = append(w.faults, journal.Stalls...)
		}
		v.hits += journal.Hits
		v.hotInvalidations += journal.HotInvalidations
		v.flickers += journal.Flickers
	}
	v.Report = history.Check(logs, w.faults...)
	var worst time.Duration
	for _, read := range history.Check(logs).Stale {
		worst = max(worst, read.Late)
	}
	w.t.Logf("%d reads, %.1f%% hits; invalidations: %d strict, %d weak, %d unconfirmed, %.0f%% hot; worst staleness %v",
		v.Reads, 100*v.hitShare(), v.Strict, v.Weak, v.Unconfirmed, 100*v.hotShare(), worst.Round(time.Millisecond))
	return v
}

func (v *verdict) hitShare() float64 { return float64(v.hits) / float64(v.Reads) }

func (v *verdict) hotShare() float64 {
	return float64(v.hotInvalidations) / float64(v.Strict+v.Weak+v.Unconfirmed)
}

// requirePromises is what holds in every scenario.
func (v *verdict) requirePromises() *verdict {
	v.t.Helper()
	assert.Empty(v.t, first(v.Stale), "%d stale reads", len(v.Stale))
	for i, journal := range v.journals {
		assert.Empty(v.t, first(journal.Cooled), "%d keys cooled on client%d", len(journal.Cooled), i+1)
		assert.Empty(v.t, first(journal.FailedReads), "%d reads failed on client%d", len(journal.FailedReads), i+1)
		assert.True(v.t, journal.Warm, "client%d ended without some steady key", i+1)
	}
	// Without hits, nothing could have been stale.
	require.Greater(v.t, v.hitShare(), 0.9)
	return v
}

func first[T any](items []T) []T { return items[:min(len(items), 10)] }

// requireReloads checks the loads of quiet keys in a period without leases.
func (v *verdict) requireReloads(from, until time.Time) {
	v.t.Helper()
	const slot = 100 * time.Millisecond
	var gaps []time.Duration
	bySlot := map[time.Time]int{}
	for _, journal := range v.journals {
		last := map[string]time.Time{}
		for _, load := range journal.Loads {
			if load.At.After(from) && load.At.Before(until) {
				bySlot[load.At.Truncate(slot)]++
				if !last[load.Key].IsZero() {
					gaps = append(gaps, load.At.Sub(last[load.Key]))
				}
				last[load.Key] = load.At
			}
		}
	}
	copies := clients * quiet.count
	require.GreaterOrEqual(v.t, len(gaps), copies, "too few reloads")
	slices.Sort(gaps)
	median, peak := gaps[len(gaps)/2], slices.Max(slices.Collect(maps.Values(bySlot)))
	v.t.Logf("%d reloads came %v to %v apart, median %v; at most %d of the %d cached values in one %v",
		len(gaps), round(gaps[0]), round(gaps[len(gaps)-1]), round(median), peak, copies, slot)
	if !testing.Short() {
		require.InDelta(v.t, 3.5, median.Seconds(), 0.5)
		require.LessOrEqual(v.t, gaps[len(gaps)-1], lease.Term)
		require.Less(v.t, peak, copies/3)
	}
}
