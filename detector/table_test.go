package detector

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/leak"
	"github.com/hotkey/hotkey/internal/testkit/race"
)

func TestConcurrentCountsAreExact(t *testing.T) {
	const goroutines, rounds = 64, 20
	d, report := newDetector(t), numbered("k", 300, 1)
	var (
		group   sync.WaitGroup
		judging sync.Mutex
		changes []Change
	)
	for range goroutines {
		group.Go(func() {
			for round := range time.Duration(rounds) {
				now := round * sec / 4
				sightings := d.Count(now, report, nil)
				judging.Lock()
				changes = append(changes, d.Judge(now, sightings)...)
				judging.Unlock()
			}
		})
	}
	group.Wait()
	require.Len(t, changes, len(report))
	for _, access := range report {
		require.EqualValues(t, goroutines*rounds, d.Status(5*sec, access.Key).Count)
	}
}

func TestTheIndexAgreesWithAMapUnderEviction(t *testing.T) {
	for _, capacity := range []int{1, 2, 7, 100, chunkLen + 50} {
		random := rand.New(rand.NewPCG(uint64(capacity), 0))
		s := &shard{index: make([]uint32, 4), capacity: capacity}
		s.holdings.enrol(0)
		// Few tags and crowded cells, at the end of the index too, so that probes are long and wrap.
		fingerprints := make([]uint64, 3*capacity)
		for i := range fingerprints {
			fingerprints[i] = uint64(i)<<40 | random.Uint64N(2)<<32 | uint64(random.Uint32()|7)
		}
		counts, holders := map[uint64]uint64{}, map[*window]uint64{}
		for step := range 20_000 {
			fingerprint := fingerprints[random.IntN(len(fingerprints))]
			w := s.obtain(0, fingerprint, 0)
			if evicted, ok := holders[w]; ok && evicted != fingerprint {
				delete(counts, evicted)
			}
			w.add(0, 1000, 1)
			holders[w] = fingerprint
			counts[fingerprint]++
			if step%500 > 0 {
				continue
			}
			require.Len(t, counts, s.len)
			for _, fingerprint := range fingerprints {
				if _, w := s.locate(fingerprint); (w == nil) != (counts[fingerprint] == 0) || w != nil && w.sum() != counts[fingerprint] {
					t.Fatalf("capacity %d, step %d: found %v for a count of %d", capacity, step, w, counts[fingerprint])
				}
			}
		}
		require.Equal(t, capacity, s.len)
		require.NotZero(t, s.evicted)
	}
}

// flood makes reports of keys that never come again.
type flood struct {
	made   uint64
	keys   []byte
	report []Access
}

// next overwrites the previous report.
func (f *flood) next(keys int) []Access {
	if len(f.report) != keys {
		f.keys, f.report = make([]byte, 8*keys), make([]Access, keys, keys+1)
		for i := range f.report {
			f.report[i] = Access{unsafe.String(&f.keys[8*i], 8), 1}
		}
	}
	for i := range keys {
		f.made++
		binary.LittleEndian.PutUint64(f.keys[8*i:], f.made)
	}
	return f.report
}

func TestTenMillionOneOffKeysNeitherFillMemoryNorHideAHotKey(t *testing.T) {
	const budget, reports = 4 << 20, 2000
	perReport := 10_000_000 / reports
	if race.Enabled { // it makes each key many times dearer; the table still overflows eightfold
		perReport /= 20
	}
	var oneOffs flood
	New(NewTable(0), "warm-up", BuiltIn()).Add(0, oneOffs.next(perReport))
	before := leak.LiveHeap()
	d := New(NewTable(budget), "shop", BuiltIn())
	for i := range time.Duration(reports) {
		d.Add(i*9*sec/reports, append(oneOffs.next(perReport), Access{"hot", 1}))
	}
	require.Equal(t, []string{"hot"}, hotKeys(d))
	runtime.GC() // with the one in LiveHeap, this empties the pool of scratch space
	require.Less(t, leak.LiveHeap()-before, budget)
	stats := d.table.Stats()
	require.Equal(t, stats.Capacity, stats.Keys)
	require.Equal(t, oneOffs.made-uint64(perReport)+1, stats.Evicted+uint64(stats.Keys))
}

func TestATableTenTimesTooSmallFindsEveryHotKey(t *testing.T) {
	const hot = 100
	slow := Rule{Threshold: 10, Window: time.Minute}
	// In the last, the eviction sample divides a shard evenly, so it could keep to the same places.
	for _, c := range []struct {
		entries int
		rule    Rule
	}{{100_000, builtIn}, {100_000, slow}, {102_400, slow}} {
		entries, rule := c.entries, c.rule
		if race.Enabled {
			entries /= 10
		}
		t.Run(fmt.Sprintf("%d entries, %d in %v", entries, rule.Threshold, rule.Window), func(t *testing.T) {
			d := New(NewTable(int64(entries)*BytesPerKey), "shop", compile(t, rule))
			var oneOffs flood
			d.Add(0, oneOffs.next(2*entries)) // full from the start
			rounds := 2 * int(rule.Threshold)
			for round := range rounds {
				now := rule.Window * time.Duration(round) / time.Duration(rounds)
				d.Add(now, oneOffs.next(10*entries/rounds))
				d.Add(now, numbered("hot", hot, 1))
			}
			require.Equal(t, hot, d.Len())
			for i := range hot {
				require.True(t, d.IsHot("hot"+strconv.Itoa(i)))
			}
		})
	}
}

func TestEmptyWindowsAreReusedBeforeTheTableGrows(t *testing.T) {
	d := New(NewTable(64<<20), "shop", BuiltIn())
	var oneOffs flood
	for now := range time.Duration(200) {
		d.Add(now*sec, oneOffs.next(1000))
	}
	stats := d.table.Stats()
	require.Less(t, stats.Keys, 25_000, "10,000 keys are in the window at a time")
	require.Zero(t, stats.Evicted)
}

func TestCountDoesNotAllocatePerKey(t *testing.T) {
	d, hot := newDetector(t), numbered("hot", 1000, 1000)
	var oneOffs flood
	d.Count(0, oneOffs.next(50_000), nil)
	sightings := d.Count(0, hot, nil)
	allocations := testing.AllocsPerRun(20, func() {
		d.Count(0, oneOffs.next(1000), nil)
		sightings = d.Count(0, hot, sightings[:0])
	})
	if race.Enabled { // it makes sync.Pool drop some of the scratch space
		require.Less(t, allocations, 500.0) // for 2,000 keys, even if every list grows anew
	} else {
		require.Zero(t, allocations)
	}
}
