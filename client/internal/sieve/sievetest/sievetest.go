// Package sievetest tests what both Bloom filter tiers promise.
package sievetest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
)

// Filter is a Bloom filter tier whose values are their keys.
type Filter interface {
	client.Tier[string]
	Rebuild(context.Context, bloom.Source) error
}

// Source lists the keys.
func Source(keys ...string) bloom.Source {
	return func(_ context.Context, add func(string)) error {
		for _, key := range keys {
			add(key)
		}
		return nil
	}
}

// Passing returns those of the keys that a filter lets through to the loader.
func Passing(t *testing.T, f Filter, keys ...string) (passing []string) {
	t.Helper()
	for batch := range slices.Chunk(keys, 1000) {
		var requests []client.Request
		for _, key := range batch {
			requests = append(requests, client.Request{Key: key})
		}
		results := f.Fetch(t.Context(), requests, func(_ context.Context, passed []client.Request) (results []client.Result[string]) {
			for _, request := range passed {
				results = append(results, client.Result[string]{Value: request.Key})
			}
			return results
		})
		for i, key := range batch {
			if results[i].Value == key {
				passing = append(passing, key)
			} else if !errors.Is(results[i].Err, client.ErrNotFound) {
				t.Fatalf("the result for %q is %+v", key, results[i])
			}
		}
	}
	return passing
}

func ids(from, count int) (keys []string) {
	for id := range count {
		keys = append(keys, "product:"+strconv.Itoa(from+id))
	}
	return keys
}

// Accuracy fills a filter that was made for size keys at 1%, and looks up as many absent ones.
func Accuracy(t *testing.T, f Filter, size int) {
	present := ids(0, size)
	require.NoError(t, f.Rebuild(t.Context(), Source(present...)))
	require.Equal(t, size, len(Passing(t, f, present...)))
	percent := 100 * float64(len(Passing(t, f, ids(size, size)...))) / float64(size)
	t.Logf("%.3f%% of %d absent keys passed", percent, size)
	require.LessOrEqual(t, percent, 1.2)
}

// Contract runs each case on a new filter with room for 1,000 keys.
func Contract(t *testing.T, open func(*testing.T) Filter) {
	run := func(name string, test func(*testing.T, Filter)) {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			require.NoError(t, f.Delete(t.Context(), []string{"early"}))
			require.Len(t, Passing(t, f, "old", "absent"), 2, "before the first build")
			require.NoError(t, f.Rebuild(t.Context(), Source("old")))
			test(t, f)
		})
	}
	run("written keys are added", func(t *testing.T, f Filter) {
		require.NoError(t, f.Delete(t.Context(), []string{"new", "\x00\xff {binary}"}))
		require.Equal(t, []string{"old", "new", "\x00\xff {binary}"}, Passing(t, f, "absent", "old", "new", "missing", "\x00\xff {binary}"))
	})
	run("a rebuild keeps what is added meanwhile", func(t *testing.T, f Filter) {
		require.NoError(t, f.Rebuild(t.Context(), func(ctx context.Context, add func(string)) error {
			add("listed")
			require.NoError(t, f.Delete(ctx, []string{"meanwhile"}))
			require.Equal(t, []string{"old", "meanwhile"}, Passing(t, f, "old", "meanwhile", "absent"))
			require.ErrorIs(t, f.Rebuild(ctx, Source()), bloom.ErrRebuilding)
			return nil
		}))
		require.Equal(t, []string{"listed", "meanwhile"}, Passing(t, f, "old", "listed", "meanwhile", "absent"))
	})
	run("a rebuild that is cut short changes nothing", func(t *testing.T, f Filter) {
		require.ErrorIs(t, f.Rebuild(t.Context(), func(context.Context, func(string)) error { return errSource }), errSource)
		require.Panics(t, func() { _ = f.Rebuild(t.Context(), func(context.Context, func(string)) error { panic(errSource) }) })
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.ErrorIs(t, f.Rebuild(ctx, func(context.Context, func(string)) error { cancel(); return nil }), context.Canceled)
		require.Equal(t, []string{"old"}, Passing(t, f, "old", "absent"))
		require.NoError(t, f.Rebuild(t.Context(), Source()))
		require.Empty(t, Passing(t, f, "old", "absent"))
	})
	run("Clear opens the filter and voids a rebuild", func(t *testing.T, f Filter) {
		require.ErrorIs(t, f.Rebuild(t.Context(), func(ctx context.Context, _ func(string)) error { return f.Clear(ctx, "") }), bloom.ErrInterrupted)
		require.Len(t, Passing(t, f, "old", "unheard of"), 2)
		require.NoError(t, f.Rebuild(t.Context(), Source("old")))
		require.Empty(t, Passing(t, f, "absent"))
	})
	run("no insert is lost among rebuilds", insertsRaceRebuilds)
}

var errSource = errors.New("the database is down")

func insertsRaceRebuilds(t *testing.T, f Filter) {
	var table sync.Map
	scan := func(_ context.Context, add func(string)) error {
		for key := range table.Range {
			add(key.(string))
		}
		return nil
	}
	var rebuilders sync.WaitGroup
	defer rebuilders.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 2 {
		rebuilders.Go(func() {
			for ctx.Err() == nil {
				if err := f.Rebuild(t.Context(), scan); err != nil && !errors.Is(err, bloom.ErrRebuilding) {
					t.Error(err)
					return
				}
			}
		})
	}
	keys := ids(0, 200)
	for i, key := range keys {
		table.Store(key, true)
		require.NoError(t, f.Delete(ctx, []string{key}))
		recent := keys[max(0, i-10) : i+1]
		require.Equal(t, recent, Passing(t, f, recent...))
	}
}
