package tally_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/ring"
)

func drain(t *testing.T, from *tally.Tally) map[string]uint32 {
	counts := map[string]uint32{}
	from.Drain(func(hash uint64, key string, count *uint32) {
		if _, twice := counts[key]; twice || hash != ring.Hash(key) {
			t.Errorf("%q came twice, or with a wrong hash", key)
		}
		counts[strings.Clone(key)] = *count
	})
	return counts
}

func TestATallyAgreesWithAMap(t *testing.T) {
	random, counted := rand.New(rand.NewPCG(1, 2)), tally.New()
	for _, keys := range []int{1, 50_000, 10, 3, 10, 5000} { // it grows and shrinks
		want := map[string]uint32{}
		for range 2 * keys {
			key, reads := fmt.Sprint("key:", random.IntN(keys)), 1+random.Uint32N(9)
			want[key] += reads
			if count, _ := counted.Add(ring.Hash(key), key, reads); count != want[key] {
				t.Fatalf("%s has %d, not %d", key, count, want[key])
			}
		}
		require.Equal(t, want, drain(t, counted))
	}
	require.Empty(t, drain(t, counted))
}

func TestAFullTallyRefusesOnlyNewKeys(t *testing.T) {
	counted, loads := tally.New(), map[tally.Load]int{}
	key := func(i int) string { return fmt.Sprintf("%04000d", i) }
	for i := range 6000 {
		_, load := counted.Add(ring.Hash(key(i)), key(i), 1)
		loads[load]++
	}
	require.Positive(t, loads[tally.Crowded])
	count, _ := counted.Add(ring.Hash(key(0)), key(0), math.MaxUint32)
	require.EqualValues(t, math.MaxUint32, count, "a count stops at its maximum")
	kept := len(drain(t, counted))
	require.Equal(t, 6000-loads[tally.Full], kept)
	require.LessOrEqual(t, kept*4000, 16<<20)
}

func TestACounterLosesNothingAsItSpreads(t *testing.T) {
	var counter tally.Counter
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for range 50_000 {
				counter.Inc()
			}
		})
	}
	taken := counter.Take()
	readers.Wait()
	require.EqualValues(t, 400_000, taken+counter.Take())
}

func hit(kept *tally.Kept, key string, unsent *tally.Unsent) (dropped uint32) {
	if _, listed := unsent.Inc(); !listed {
		_, dropped = kept.Enlist(ring.Hash(key), key, unsent)
	}
	return dropped
}

func drainKept(kept *tally.Kept) (counts []uint32) {
	kept.Drain(func(_ uint64, _ string, count uint32) { counts = append(counts, count) })
	return counts
}

func TestAFinishedHitIsDrainedThoughAnEarlierOneHasStalled(t *testing.T) {
	kept, unsent := tally.NewKept(), new(tally.Unsent)
	unsent.Inc()
	hit(kept, "key", unsent)
	require.Equal(t, []uint32{2}, drainKept(kept))

	kept.Enlist(ring.Hash("key"), "key", unsent) // the first goes on
	require.Empty(t, drainKept(kept))
	hit(kept, "key", unsent)
	require.Equal(t, []uint32{1}, drainKept(kept))
}

func TestAFullKeptSaysWhatItDropsAndCountsTheKeyOnceThereIsRoom(t *testing.T) {
	kept := tally.NewKept()
	for i := range 6000 {
		key, unsent := fmt.Sprintf("%04000d", i), new(tally.Unsent)
		if dropped := hit(kept, key, unsent); dropped > 0 {
			require.EqualValues(t, 1, dropped)
			require.Len(t, drainKept(kept), i)
			require.Zero(t, hit(kept, key, unsent))
			require.Equal(t, []uint32{1}, drainKept(kept))
			return
		}
	}
	t.Fatal("24 MB of keys found room")
}

func TestKeptLosesNoReadWhileItIsDrainedAndEntriesAreReplaced(t *testing.T) {
	kept, total := tally.NewKept(), 0
	drain := func() { kept.Drain(func(_ uint64, _ string, count uint32) { total += int(count) }) }
	var entries [3]tally.Unsent // all of one key
	var done atomic.Int32
	for range 4 {
		go func() {
			defer done.Add(1)
			for i := range 30_000 {
				hit(kept, "key", &entries[i/100%len(entries)])
			}
		}()
	}
	for done.Load() < 4 {
		drain()
	}
	drain()
	require.Equal(t, 120_000, total)
}
