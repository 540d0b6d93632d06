package totals

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNodesAddUpTheirKeysButNotTheirClients(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	var a, b Series
	for second := range uint64(7) {
		now := start.Add(time.Duration(second) * time.Second)
		a.Sample(now, Counts{Reads: 100 * second, Hits: 50 * second}, 3)
		if second >= 2 { // it started later, and ticks at another moment
			b.Sample(now.Add(70*time.Millisecond), Counts{Reads: 20 * (second - 2), Hits: 50 * (second - 2)}, 3)
		}
	}
	points := Merge(start.Add(6100*time.Millisecond), slices.Concat(b.List(), a.List()))
	require.Len(t, points, 2, "not every node need have the third yet")
	require.InDelta(t, 100, points[0].GetReadRate(), 0.01)
	require.InDelta(t, 120, points[1].GetReadRate(), 0.01)
	require.InDelta(t, 50, points[1].GetHitRate(), 0.01)
	require.EqualValues(t, 3, points[1].GetHotKeys())
}
