package tune

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
)

var start = time.Date(2024, 2, 1, 12, 0, 0, 0, time.UTC)

func all(records []trace.Record) iter.Seq2[trace.Record, error] {
	return func(yield func(trace.Record, error) bool) {
		for i, record := range records {
			if record.Line, record.Count = i+1, max(record.Count, 1); !yield(record, nil) {
				return
			}
		}
	}
}

// steady reads a key ten times a second.
func steady(key string, from, length time.Duration) (records []trace.Record) {
	for at := from; at < from+length; at += 100 * time.Millisecond {
		records = append(records, trace.Record{Key: key, Time: start.Add(at)})
	}
	return records
}

// skewed has 600 reads in each of ten minutes.
func skewed() []trace.Record {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.2, 1, 500)
	records := steady("", 0, 10*time.Minute)
	for i := range records {
		records[i].Key, records[i].Time = fmt.Sprint("k", zipf.Uint64()), records[i].Time.Truncate(time.Second)
	}
	return records
}

func TestFiguresOfAKnownTrace(t *testing.T) {
	const hostile = "p:\x1b[2J\n\xff"
	records := slices.Concat(steady("p:a", 0, 40*time.Second), steady("other", 0, time.Minute), steady(hostile, time.Hour, 10*time.Second))
	report, err := Run(t.Context(), all(records), Options{
		App: "shop", Prefix: "p:", Clients: 3, Thresholds: []uint32{200, 20}, Windows: []time.Duration{10 * time.Second},
	})
	require.NoError(t, err)

	got := report.Recommended
	require.EqualValues(t, 500, report.Reads)
	require.Equal(t, 2, got.HotKeys)
	require.Equal(t, 1, got.CacheSize, "the first key cools before the second is read")
	require.Equal(t, []KeyReads{{Key: "p:a", LocalReads: 380}, {KeyBytes: []byte(hostile), LocalReads: 80}}, got.Top)
	require.EqualValues(t, 9, got.Loads, "two fills and one reload by each client")
	require.InDelta(t, 0.92, got.LocalShare, 1e-9)
	require.InDelta(t, 0.902, got.SavedShare, 1e-9)
	require.Zero(t, report.Results[1].HotKeys)

	require.NotContains(t, report.String(), "\x1b")
	file, err := rulesfile.Parse("report", strings.NewReader(report.String()))
	require.NoError(t, err)
	require.Equal(t, []detector.Rule{{Prefix: "p:", Threshold: 20, Window: 10 * time.Second, Hold: time.Minute}}, file.Rules.List())
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	require.Contains(t, string(encoded), `"recommended":{"threshold":20,"window":"10s","hot_keys":2,`)
}

func TestSharedCountsMatchARunOfEachRuleAlone(t *testing.T) {
	together, err := Run(t.Context(), all(skewed()), Options{App: "a"})
	require.NoError(t, err)
	for _, want := range together.Results {
		alone, err := Run(t.Context(), all(skewed()), Options{
			App: "a", Thresholds: []uint32{want.Threshold}, Windows: []time.Duration{time.Duration(want.Window)},
		})
		require.NoError(t, err)
		require.Equal(t, want, alone.Results[0])
	}
}

func TestOrderOfRows(t *testing.T) {
	const twoMinutes = 1200 * (rowBytes + 4)
	records, options := skewed(), Options{App: "a"}
	want, err := Run(t.Context(), all(records), options)
	require.NoError(t, err)
	require.NotNil(t, want.Recommended)

	random := rand.New(rand.NewPCG(3, 4))
	for minute := range slices.Chunk(records, 600) {
		random.Shuffle(len(minute), func(i, j int) { minute[i], minute[j] = minute[j], minute[i] })
	}
	got, err := run(t.Context(), all(records), options, twoMinutes)
	require.NoError(t, err)
	require.Equal(t, want, got, "shuffled within each minute")

	got, err = run(t.Context(), all(append(records, records[0])), options, twoMinutes)
	require.NoError(t, err)
	require.Contains(t, got.String(), "1 reads and writes were too far out of order")

	slices.Reverse(records)
	got, err = Run(t.Context(), all(records), options)
	require.NoError(t, err)
	require.Equal(t, want, got, "newest first, within the memory budget")
	_, err = run(t.Context(), all(records), options, twoMinutes)
	require.ErrorContains(t, err, "sort the trace by time")
}

func TestATraceWithoutTimesRunsAtTheGivenRate(t *testing.T) {
	records := slices.Repeat([]trace.Record{{Key: "a"}}, 1001)
	options := Options{App: "a", Rate: 100, Thresholds: []uint32{100}, Windows: []time.Duration{time.Second}}
	report, err := Run(t.Context(), all(records), options)
	require.NoError(t, err)
	require.Equal(t, Duration(10*time.Second), report.Span)
	require.EqualValues(t, 901, report.Recommended.LocalReads)
	require.Contains(t, report.String(), "assumes 100 reads a second")

	options.Rate = 50
	report, err = Run(t.Context(), all(records), options)
	require.NoError(t, err)
	require.Nil(t, report.Recommended)
	require.Equal(t, "app: a\nrules: []\n", report.Rules)
}

func TestWholeSecondsSaveAboutWhatMillisecondsDo(t *testing.T) {
	var exact, rounded []trace.Record
	for second := range 30 {
		for i := range 400 { // each key has one burst
			record := trace.Record{Key: fmt.Sprint("k", second), Time: start.Add(time.Duration(second)*time.Second + time.Duration(i)*time.Millisecond)}
			exact = append(exact, record)
			record.Time = record.Time.Truncate(time.Second)
			rounded = append(rounded, record)
		}
	}
	options := Options{App: "a", Thresholds: []uint32{200}, Windows: []time.Duration{time.Second}}
	for _, records := range [][]trace.Record{exact, rounded} {
		report, err := Run(t.Context(), all(records), options)
		require.NoError(t, err)
		require.InDelta(t, 0.48, report.Results[0].SavedShare, 0.001, "200 of 400 reads, less 8 fills")
	}
}

func TestCountsStandForRows(t *testing.T) {
	options := Options{App: "a", Thresholds: []uint32{2}, Windows: []time.Duration{time.Minute}}
	got, err := Run(t.Context(), all([]trace.Record{{Key: "a", Time: start, Count: 40}, {Key: "a", Time: start.Add(time.Minute), Count: 2}}), options)
	require.NoError(t, err)
	want, err := Run(t.Context(), all(slices.Concat(
		slices.Repeat([]trace.Record{{Key: "a", Time: start}}, 40), slices.Repeat([]trace.Record{{Key: "a", Time: start.Add(time.Minute)}}, 2))), options)
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.EqualValues(t, 42, got.Reads)

	_, err = Run(t.Context(), all([]trace.Record{{Key: "a", Time: start, Count: 40}, {Key: "a", Time: start.Add(time.Minute)}}), Options{App: "a"})
	require.ErrorContains(t, err, "counts by the minute")
}

func TestWritesCountAgainstTheSaving(t *testing.T) {
	lock := steady("lock", 0, 20*time.Second)
	for _, read := range lock {
		lock = append(lock, trace.Record{Key: "lock", Time: read.Time.Add(50 * time.Millisecond), Write: true})
	}
	options := Options{App: "a", Thresholds: []uint32{20}, Windows: []time.Duration{10 * time.Second}}
	report, err := Run(t.Context(), all(lock), options)
	require.NoError(t, err)
	require.Equal(t, []int64{200, 200, 180, 188}, []int64{report.Reads, report.Writes, report.Results[0].LocalReads, report.Results[0].Loads})
	require.Nil(t, report.Recommended)

	page := append(steady("page", 0, 20*time.Second), trace.Record{Key: "page", Time: start.Add(10 * time.Second), Write: true})
	report, err = Run(t.Context(), all(append(lock, page...)), options)
	require.NoError(t, err)
	require.EqualValues(t, 188+8+8, report.Recommended.Loads, "the page's one write costs a load by each client")
	require.Equal(t, []KeyReads{{Key: "page", LocalReads: 180}}, report.Recommended.Top)
	file, err := rulesfile.Parse("report", strings.NewReader(report.String()))
	require.NoError(t, err)
	require.Equal(t, detector.ModeObserve, file.Rules.Match("lock").Mode)
	require.Equal(t, detector.ModeCache, file.Rules.Match("page").Mode)
}

func TestRefusals(t *testing.T) {
	for want, options := range map[string]Options{
		"app name is empty": {},
		"more than zero":    {App: "a", Thresholds: []uint32{0}},
		"window: 1ms":       {App: "a", Windows: []time.Duration{time.Millisecond}},
		`begins with "x"`:   {App: "a", Prefix: "x"},
	} {
		_, err := Run(t.Context(), all(skewed()), options)
		require.ErrorContains(t, err, want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Run(ctx, all(skewed()), Options{App: "a"})
	require.ErrorIs(t, err, context.Canceled)
}
