package tune

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/replay"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
)

// longTail has no times, and reads 20,000 keys.
func longTail(reads int) (records []trace.Record) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(5, 6)), 1.05, 10, 20_000)
	for range reads {
		records = append(records, trace.Record{Key: fmt.Sprint("k", zipf.Uint64())})
	}
	return records
}

func TestKeepAllPredictsTheSDK(t *testing.T) {
	sticky := longTail(5000)
	for i := range sticky {
		sticky[i].Client = sticky[i].Key[len(sticky[i].Key)-1:]
	}
	for name, c := range map[string]struct {
		records []trace.Record
		entries int
		ttl     time.Duration
	}{
		"eviction": {longTail(5000), 100, time.Hour}, "expiry": {longTail(5000), 10_000, time.Second}, "named clients": {sticky, 100, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			measured, err := replay.Run(t.Context(), all(c.records), replay.Options{
				Client: client.Config{App: "a", Standalone: true}, Clients: 3, Rate: 1000, TTL: c.ttl, Keep: client.KeepAll, MaxEntries: c.entries,
			})
			require.NoError(t, err)
			options := Options{App: "a", Thresholds: []uint32{1000}, Clients: 3, Rate: 1000, TTL: c.ttl, MaxEntries: c.entries}
			hint, err := Run(t.Context(), all(c.records), options)
			require.NoError(t, err)
			options.KeepAll = true
			predicted, err := Run(t.Context(), all(c.records), options)
			require.NoError(t, err)

			require.Greater(t, measured.SavedShare, 0.1, name)
			require.InDelta(t, measured.SavedShare, predicted.Results[0].SavedShare, 0.01, name)
			require.Nil(t, predicted.Recommended, "no rule adds anything")
			require.Zero(t, hint.Results[0].SavedShare)
			require.Contains(t, hint.String(), fmt.Sprintf("saves %.1f%% with no key hot. Try --keep all.", 100*predicted.Results[0].SavedShare))
		})
	}
}

func TestKeptKeysNeedNoFillAndOutliveTheirHeat(t *testing.T) {
	records := slices.Concat(steady("a", 0, 5*time.Second), steady("a", time.Minute, time.Second))
	options := Options{App: "a", KeepAll: true, Clients: 4, TTL: time.Hour, Hold: time.Second, Thresholds: []uint32{20}, Windows: []time.Duration{10 * time.Second}}
	report, err := Run(t.Context(), all(records), options)
	require.NoError(t, err)
	got := report.Results[0]
	require.Equal(t, []int64{1, 60 - 4, 0}, []int64{int64(got.HotKeys), got.LocalReads, got.Loads})

	records = append(records, trace.Record{Key: "a", Time: start.Add(50 * time.Second), Write: true})
	report, err = Run(t.Context(), all(records), options)
	require.NoError(t, err)
	require.EqualValues(t, 60-4-4, report.Results[0].LocalReads, "each client loads it again after the write")
}

func TestASampleOfKeysBoundsMemoryAndKeepsTheFigure(t *testing.T) {
	options := Options{Clients: 2, MaxEntries: 4000}.withDefaults()
	exact, sampled := newColdCaches(options), newColdCaches(options)
	sampled.maxCopies = 2500
	for i, record := range longTail(60_000) {
		u := sum(nil, []row{{key: record.Key, count: 1, client: uint16(i % 2)}})[0]
		exact.serve(0, u)
		sampled.serve(0, u)
	}
	require.Equal(t, []int64{1, 4}, []int64{exact.oneIn, sampled.oneIn})
	require.LessOrEqual(t, sampled.copies, 2500)
	require.InEpsilon(t, exact.loads, sampled.loads, 0.05)
}

func TestRunsAtTheCapAgree(t *testing.T) {
	options := Options{App: "a", MaxKeys: 20, Thresholds: []uint32{2}, Windows: []time.Duration{time.Second}}
	want, err := Run(t.Context(), all(longTail(5000)), options)
	require.NoError(t, err)
	require.True(t, want.Results[0].AtCap)
	got, err := Run(t.Context(), all(longTail(5000)), options)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
