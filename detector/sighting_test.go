package detector

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCountSightsExactlyTheFollowedKeysAndTheyAreNotWarm(t *testing.T) {
	table := NewTable(16 << 20)
	d, other := New(table, "shop", BuiltIn()), New(table, "cart", BuiltIn())
	report := make([]Access, 30_000)
	for i := range report {
		report[i] = Access{fmt.Sprint("key-", i), 1}
		d.Follow(report[i].Key, true)
	}
	for _, followed := range []int{10_000, 100, 0} {
		for _, access := range report[followed:] {
			d.Follow(access.Key, false)
		}
		sightings := d.Count(0, report, nil)
		require.Len(t, sightings, followed)
		require.Empty(t, d.Judge(0, sightings))
		require.Empty(t, d.warm.byKey)
		require.Empty(t, other.Count(0, report, nil))
	}
}
