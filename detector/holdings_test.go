package detector

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
)

// heavy is a report of new keys that each stay just under the threshold.
func (f *flood) heavy(keys int) []Access {
	report := f.next(keys)
	for i := range report {
		report[i].Count = 990
	}
	return report
}

func TestAFloodOfHighCountsHidesNoHotKeyOfAnotherApp(t *testing.T) {
	// Small apps must not shrink the part of one that needs more.
	for _, smallApps := range []int{0, 100} {
		t.Run(fmt.Sprint(smallApps, " small apps"), func(t *testing.T) {
			const capacity, rounds = 16_000, 100
			table := NewTable(capacity * BytesPerKey)
			noisy, shop := New(table, "noisy", BuiltIn()), New(table, "shop", BuiltIn())
			var oneOffs flood
			noisy.Add(0, oneOffs.heavy(2*capacity))
			for i := range smallApps {
				New(table, fmt.Sprint("small-", i), BuiltIn()).Add(0, numbered("k", 10, 1))
			}
			reads := append(numbered("hot", 20, 10), numbered("cold", capacity/5, 1)...)
			for round := range time.Duration(rounds) {
				now := round * 9 * sec / rounds
				shop.Add(now, reads)
				noisy.Add(now, oneOffs.heavy(capacity/4))
			}
			require.Len(t, hotKeys(shop), 20)
			for _, access := range reads {
				require.EqualValues(t, rounds*access.Count, shop.Status(9*sec, access.Key).Count)
			}
			require.False(t, shop.Evicting(9*sec, "hot0"))
			require.True(t, noisy.Evicting(9*sec, "any"))
			require.False(t, noisy.Evicting(19*sec, "any"), "a window has passed")
		})
	}
}

func TestALoneAppMayUseThePlacesThatOthersHaveLeft(t *testing.T) {
	const capacity = 16_000
	table := NewTable(capacity * BytesPerKey)
	var oneOffs flood
	for _, app := range []string{"a", "b", "c"} {
		New(table, app, BuiltIn()).Add(0, oneOffs.next(capacity))
	}
	shop := New(table, "shop", BuiltIn())
	shop.Add(20*sec, oneOffs.next(2*capacity))
	for i := range table.shards {
		require.EqualValues(t, capacity/shardCount, table.shards[i].holdings.places[shop.tenant.owner])
	}
}

func TestHoldingsAgreeWithTheWindows(t *testing.T) {
	table, random := NewTable(3200*BytesPerKey), rand.New(rand.NewPCG(1, 1))
	var detectors []*Detector
	for i := range maxOwners + 50 {
		rule := Rule{Window: []time.Duration{MinWindow, sec, MaxWindow}[i%3]}
		detectors = append(detectors, New(table, fmt.Sprint("app-", i), compile(t, rule)))
	}
	var oneOffs flood
	for step := range time.Duration(1000) {
		detectors[random.IntN(len(detectors))].Add(step*sec/100, oneOffs.next(random.IntN(200)))
	}
	for i := range table.shards {
		s, places := &table.shards[i], make([]int32, maxOwners)
		for place := range s.len {
			places[s.at(place).owner()]++
		}
		require.Equal(t, places, s.holdings.places)
		require.Equal(t, slices.Max(places), s.holdings.most)
	}
	require.EqualValues(t, BytesPerKey, unsafe.Sizeof(window{})+3*unsafe.Sizeof(table.shards[0].index[0]))
}

func TestAnAppsCountsOutliveItsDetector(t *testing.T) {
	table := NewTable(1 << 20)
	read(New(table, "shop", BuiltIn()), 0, "k", 7)
	read(New(table, "cart", BuiltIn()), 0, "k", 1)
	require.EqualValues(t, 7, New(table, "shop", BuiltIn()).Status(0, "k").Count)
}
