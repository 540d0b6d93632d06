//go:build linux

package faults

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/history"
)

// verdict is what a scenario's journals add up to.
type verdict struct {
	t                *testing.T
	journals         []Journal
	keepHot, keepAll cacheVerdict
	flickers         int
}

// cacheVerdict is that for one cache of every client.
type cacheVerdict struct {
	name string
	history.Report
	hits, hotInvalidations uint64
}

// finish stops the traffic, and holds every read against every invalidation.
func (w *world) finish() *verdict {
	w.t.Helper()
	for _, one := range w.workers {
		call[struct{}](w.t, one, "Stop", struct{}{})
	}
	v := &verdict{t: w.t}
	for _, one := range w.workers {
		journal := call[Journal](w.t, one, "Finish", struct{}{})
		v.journals, v.flickers = append(v.journals, journal), v.flickers+journal.Flickers
		if testing.Short() && !w.strictInStalls {
			// A busy machine pauses processes too, and a pause weakens the promise.
			w.faults = append(w.faults, journal.Stalls...)
		}
	}
	v.keepHot = w.judge("KeepHot", each(v.journals, func(j Journal) CacheJournal { return j.KeepHot }))
	v.keepAll = w.judge("KeepAll", each(v.journals, func(j Journal) CacheJournal { return j.KeepAll }))
	return v
}

func (w *world) judge(name string, journals []CacheJournal) cacheVerdict {
	w.t.Helper()
	v := cacheVerdict{name: name}
	var logs []*history.Log
	for _, journal := range journals {
		log, err := history.Decode(bytes.NewReader(journal.History))
		require.NoError(w.t, err)
		logs, v.hits, v.hotInvalidations = append(logs, log), v.hits+journal.Hits, v.hotInvalidations+journal.HotInvalidations
	}
	v.Report = history.Check(logs, w.faults...)
	var worst time.Duration
	for _, read := range history.Check(logs).Stale {
		worst = max(worst, read.Late)
	}
	w.t.Logf("%s: %d reads, %.1f%% hits; invalidations: %d strict, %d weak, %d unconfirmed, %.0f%% hot; worst staleness %v",
		name, v.Reads, 100*ratio(v.hits, v.Reads), v.Strict, v.Weak, v.Unconfirmed, 100*v.hotShare(), worst.Round(time.Millisecond))
	return v
}

func (v cacheVerdict) hotShare() float64 {
	return ratio(int(v.hotInvalidations), v.Strict+v.Weak+v.Unconfirmed)
}

func (v *verdict) caches() []cacheVerdict { return []cacheVerdict{v.keepHot, v.keepAll} }

func (v *verdict) unconfirmed() int { return v.keepHot.Unconfirmed + v.keepAll.Unconfirmed }

// requirePromises is what holds in every scenario.
func (v *verdict) requirePromises() *verdict {
	v.t.Helper()
	for _, cache := range v.caches() {
		assert.Empty(v.t, first(cache.Stale), "%d stale reads under %s", len(cache.Stale), cache.name)
		// Without hits, nothing could have been stale.
		assert.Greater(v.t, ratio(cache.hits, cache.Reads), 0.5, "hits under %s", cache.name)
	}
	assert.Zero(v.t, v.keepAll.hotInvalidations, "keys that should be cold were hot")
	for i, journal := range v.journals {
		assert.Empty(v.t, first(journal.Cooled), "%d keys cooled on client%d", len(journal.Cooled), i+1)
		assert.Empty(v.t, first(journal.FailedReads), "%d reads failed on client%d", len(journal.FailedReads), i+1)
		assert.True(v.t, journal.Warm, "client%d ended without some hot key", i+1)
		assert.Greater(v.t, len(journal.Passed), journal.KeepAll.Cached, "client%d evicted nothing", i+1)
	}
	return v
}

func first[T any](items []T) []T { return items[:min(len(items), 10)] }
