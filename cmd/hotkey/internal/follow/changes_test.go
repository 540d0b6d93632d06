package follow

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheMapWithTooManyKeysIsSwept(t *testing.T) {
	products, users, home := parsed(t, "p=product:{id}"), parsed(t, "u=user:{id}"), parsed(t, "p=home")
	var changes Changes
	values := map[string]any{"id": 7}
	changes.Add(users, row(values))
	most := 0
	for id := range 150_000 {
		values["id"] = id
		changes.Add(products, row(values))
		changes.Add(home, row(values))
		most = max(most, changes.Bytes())
	}
	require.InDelta(t, MaxBytes-100, most, 100)
	require.Less(t, changes.Bytes(), 100)
	batch := changes.Batch()
	require.ElementsMatch(t, []string{"user:7", "home"}, batch.Keys)
	require.Equal(t, []string{"product:"}, batch.WithRows)

	changes.Shrink()
	require.Zero(t, changes.Bytes())
	batch = changes.Batch()
	require.Equal(t, []string{"home"}, batch.Keys)
	require.ElementsMatch(t, []string{"product:", "user:"}, batch.WithRows)
}

func TestManyPrefixesBecomeOneThatLeavesFiltersAlone(t *testing.T) {
	lists := parsed(t, "p=list:{category}:*")
	var changes Changes
	for category := range 2 * maxPrefixes {
		changes.Add(lists, row(map[string]any{"category": category / 2}))
	}
	require.Len(t, changes.Batch().Prefixes, maxPrefixes)
	changes.Add(lists, row(map[string]any{"category": "one more"}))
	require.Equal(t, Batch{Prefixes: []string{"list:"}}, changes.Batch())
}
