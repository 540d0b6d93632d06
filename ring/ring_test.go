package ring_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/ring"
)

func names(n int) []string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprint("node-", i))
	}
	return all
}

func TestSharesAreEven(t *testing.T) {
	for _, n := range []int{1, 3, 5, 12, 50} {
		table := ring.Place(names(n))
		require.NoError(t, table.Check(n))
		for member := range n {
			require.Less(t, table.Share(member)*float64(n), 1.12, "member %d of %d", member, n)
		}
	}
}

func TestOrderOfNamesDoesNotMatter(t *testing.T) {
	forward, backward := names(12), names(12)
	slices.Reverse(backward)
	a, b := ring.Place(forward), ring.Place(backward)
	for partition := range ring.Partitions {
		require.Equal(t, forward[a[partition]], backward[b[partition]])
	}
}

func TestAJoinMovesLittle(t *testing.T) {
	before, after := ring.Place(names(4)), ring.Place(names(5))
	moved := 0
	for partition := range before {
		if before[partition] != after[partition] {
			moved++
		}
	}
	require.InDelta(t, 0.2, float64(moved)/ring.Partitions, 0.06)
}

func TestTheHashNeverChanges(t *testing.T) {
	require.Equal(t, uint64(0x44bc2cf5ad770999), ring.Hash("abc"))
}

func TestCheckRefusesBadTables(t *testing.T) {
	require.NoError(t, ring.Place(nil).Check(0))
	require.ErrorContains(t, ring.Table{0}.Check(1), "1 partitions")
	require.ErrorContains(t, ring.Place(names(3)).Check(2), "member 2 of 2")
}
