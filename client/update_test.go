package client_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
)

func TestATransactionInvalidatesAllThatItNamedHoweverItEnds(t *testing.T) {
	c := standalone(t)
	products, db := newCache(t, c, keepingAll(newMapTier("shared")))
	lists, err := client.NewCache(c, client.CacheConfig[string]{Prefix: "list:", Keep: client.KeepAll, Load: func(ctx context.Context, _ string) (string, error) {
		version, err := db.load(ctx, "product:1")
		return strconv.Itoa(version), err
	}})
	require.NoError(t, err)
	version := 0
	requireFresh := func() {
		t.Helper()
		values, err := lists.GetMany(t.Context(), []string{"list:all", "list:7:a"})
		require.NoError(t, err)
		require.Equal(t, map[string]string{"list:all": strconv.Itoa(version), "list:7:a": strconv.Itoa(version)}, values)
		require.Equal(t, version, get(t, products, "product:1"))
	}
	update := func(ctx context.Context, end func(*client.Changes) error) error {
		return c.Update(ctx, func(_ context.Context, changed *client.Changes) error {
			changed.Add("product:1", "list:all", "uncached", "product:1")
			changed.AddPrefix("list:7:")
			requireFresh() // a reader before the commit keeps the old row
			version++
			db.write("product:1", version)
			return end(changed)
		})
	}

	require.NoError(t, update(t.Context(), func(*client.Changes) error { return nil }))
	requireFresh()

	var failed *client.WriteError
	require.ErrorAs(t, update(t.Context(), func(*client.Changes) error { return errors.New("connection lost") }), &failed)
	requireFresh()

	require.Panics(t, func() { _ = update(t.Context(), func(*client.Changes) error { panic("after the commit") }) })
	requireFresh()

	require.ErrorContains(t, update(t.Context(), func(changed *client.Changes) error { changed.Add(""); return nil }), "empty key")
	requireFresh()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var kept *client.Changes
	require.NoError(t, update(ctx, func(changed *client.Changes) error { kept = changed; cancel(); return nil }))
	requireFresh()

	db.write("product:1", 99)
	kept.Add("product:1")
	require.Equal(t, 99, get(t, products, "product:1"), "a late key is not lost")
}

func TestAFilterLearnsOfATransactionsKeyBeforeTheCommit(t *testing.T) {
	filter, err := bloom.New[int](bloom.Config{Capacity: 100})
	require.NoError(t, err)
	require.NoError(t, filter.Rebuild(t.Context(), func(context.Context, func(string)) error { return nil }))
	c := standalone(t)
	cache, _ := newCache(t, c, client.CacheConfig[int]{Prefix: "product:", Tiers: tiers(filter)})
	require.NoError(t, c.Update(t.Context(), func(ctx context.Context, changed *client.Changes) error {
		_, err := cache.Get(ctx, "product:1")
		require.ErrorIs(t, err, client.ErrNotFound)
		changed.Add("product:1")
		_, err = cache.Get(ctx, "product:1")
		return err
	}))
}
