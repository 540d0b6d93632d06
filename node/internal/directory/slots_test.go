package directory

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSlotsAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 200 { // small tables, whose runs often cross their end
		table, want, distinct := newSlots(), map[slot]int{}, 1+round
		table.scramble = random.Uint64() | 1
		for range 2000 {
			s := slot(random.IntN(distinct))
			if table.has(s) != (want[s] > 0) {
				t.Fatalf("round %d: slot %d has %d holds, but the table says otherwise", round, s, want[s])
			}
			if random.IntN(5) < 2 {
				want[s]++
				require.Equal(t, want[s] == 1, table.add(s))
				continue
			}
			require.Equal(t, want[s] == 1, table.remove(s))
			if want[s]--; want[s] <= 0 {
				delete(want, s)
			}
		}
		require.Len(t, want, table.len)
		require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(table.all))
	}
}
