package lease

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func merged(rosters ...Roster) Roster {
	all := Roster{}
	for _, roster := range rosters {
		all.merge(roster)
	}
	return all
}

func TestOrderAndRepetitionOfMergesDoNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		rosters := make([]Roster, 4)
		for i := range rosters {
			rosters[i] = Roster{}
			for range random.IntN(5) {
				// Only the node itself writes a generation, so each has one address.
				id, generation := fmt.Sprint(random.IntN(4)), random.Uint64N(3)
				rosters[i][id] = Entry{ID: id, Generation: generation, Retired: random.IntN(2) == 0, Address: fmt.Sprint(id, generation)}
			}
		}
		want := merged(rosters...)
		again := slices.Concat(rosters, rosters[:random.IntN(5)])
		random.Shuffle(len(again), func(i, j int) { again[i], again[j] = again[j], again[i] })
		require.Equal(t, want, merged(again...))
		require.Equal(t, want, merged(merged(again[:2]...), merged(again[2:]...)))
	}
}

func TestRetirementHoldsForOneGeneration(t *testing.T) {
	at := func(generation uint64, retired bool) Roster {
		return Roster{"a": {ID: "a", Generation: generation, Retired: retired}}
	}
	require.Equal(t, at(1, true), merged(at(1, true), at(1, false)))
	require.Equal(t, at(2, false), merged(at(2, false), at(1, true)))
}

func TestOnlyRetiredEntriesAreDroppedAtTheCap(t *testing.T) {
	roster := Roster{"z": {ID: "z"}}
	for i := range maxRetired + 10 {
		roster[fmt.Sprint(i)] = Entry{ID: fmt.Sprint(i), Retired: true}
	}
	roster = merged(roster)
	require.Len(t, roster, maxRetired+1)
	require.Equal(t, []Entry{{ID: "z"}}, roster.Active())
}
