package history

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func at(seconds int) time.Time { return time.Unix(1_000_000+int64(seconds), 0) }

func TestEachForm(t *testing.T) {
	failed := errors.New("unconfirmed")
	for name, c := range map[string]struct {
		reader  string
		version int64
		start   int
		err     error
		faults  []Fault
		stale   bool
	}{
		"before the return":        {reader: "other", version: 1, start: 9},
		"after the return":         {reader: "other", version: 1, start: 11, stale: true},
		"the new version":          {reader: "other", version: 2, start: 11},
		"in the grace":             {reader: "other", version: 1, start: 14, faults: []Fault{{at(9), at(11)}}},
		"after the grace":          {reader: "other", version: 1, start: 16, faults: []Fault{{at(9), at(99)}}, stale: true},
		"just after a fault":       {reader: "other", version: 1, start: 14, faults: []Fault{{at(0), at(6)}}},
		"long after a fault":       {reader: "other", version: 1, start: 11, faults: []Fault{{at(0), at(4)}}, stale: true},
		"before a fault":           {reader: "other", version: 1, start: 12, faults: []Fault{{at(11), at(20)}}, stale: true},
		"the writer, in a fault":   {reader: "writer", version: 1, start: 11, faults: []Fault{{at(9), at(11)}}, stale: true},
		"unconfirmed":              {reader: "other", version: 1, start: 99, err: failed},
		"unconfirmed, by a writer": {reader: "writer", version: 1, start: 11, err: failed, stale: true},
	} {
		t.Run(name, func(t *testing.T) {
			writer, reader := New("writer"), New(c.reader)
			writer.Invalidated("key", 2, at(10), c.err)
			reader.Read("key", c.version, at(c.start))
			reader.Read("another key", 0, at(c.start))
			require.Equal(t, c.stale, len(Check([]*Log{writer, reader}, c.faults...).Stale) > 0)
		})
	}
}

func TestAgreesWithComparingEveryPair(t *testing.T) {
	type event struct {
		client, time int
		version      int64
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		logs := []*Log{New("0"), New("1")}
		var reads, writes []event
		for range 6 {
			r, w := event{random.IntN(2), random.IntN(20), random.Int64N(8)}, event{random.IntN(2), random.IntN(40), random.Int64N(8)}
			logs[r.client].Read("key", r.version, at(r.time))
			logs[w.client].Invalidated("key", w.version, at(w.time), nil)
			reads, writes = append(reads, r), append(writes, w)
		}
		want, got := map[string]bool{}, map[string]bool{}
		for _, r := range reads {
			for _, w := range writes {
				if w.version > r.version && w.time < r.time {
					want[fmt.Sprint(r.client, "/", r.version)] = true
				}
			}
		}
		for _, stale := range Check(logs).Stale {
			got[fmt.Sprint(stale.Client, "/", stale.Version)] = true
		}
		require.Equal(t, want, got)
	}
}

func TestAMillionReadsTravelInAFewBytes(t *testing.T) {
	log := New("client")
	for i := range 1_000_000 {
		log.Read("key\xff", 1, at(i%12))
	}
	log.Invalidated("key\xff", 2, at(10), nil)
	var file bytes.Buffer
	require.NoError(t, log.Encode(&file))
	require.Less(t, file.Len(), 1000)
	decoded, err := Decode(&file)
	require.NoError(t, err)
	require.Equal(t, Report{Reads: 1_000_000, Strict: 1, Stale: []StaleRead{{"client", "key\xff", 1, at(11), time.Second}}}, Check([]*Log{decoded}))
}
