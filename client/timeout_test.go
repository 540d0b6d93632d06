package client_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
)

func TestEachLoadHasItsOwnTimeoutThoughItIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takes := map[string]time.Duration{"a": time.Minute, "b": 900 * time.Millisecond, "c": time.Minute, "d": 0, "e": time.Minute}
		cache, _ := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{
			LoadTimeout: time.Second,
			Load:        func(_ context.Context, key string) (int, error) { time.Sleep(takes[key]); return 1, nil },
		})
		var readers sync.WaitGroup
		for _, key := range []string{"a", "b", "c", "d", "e"} {
			readers.Go(func() {
				start := time.Now()
				_, err := cache.Get(context.Background(), key)
				if takes[key] < time.Second {
					assert.NoError(t, err, key)
					return
				}
				assert.ErrorIs(t, err, context.DeadlineExceeded, key)
				assert.WithinRange(t, time.Now(), start.Add(time.Second), start.Add(1050*time.Millisecond), key)
			})
			time.Sleep(300 * time.Millisecond)
		}
		readers.Wait()
		time.Sleep(time.Minute)
	})
}

func TestALoadsContextEndsThoseDerivedFromIt(t *testing.T) {
	for want, patience := range map[error]time.Duration{context.DeadlineExceeded: time.Hour, context.Canceled: time.Millisecond} {
		bubble(t, want.Error(), func(t *testing.T) {
			start, ended := time.Now(), make(chan error, 1)
			cache, _ := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{
				LoadTimeout: time.Second,
				Load: func(ctx context.Context, _ string) (int, error) {
					query, cancel := context.WithTimeout(ctx, time.Minute)
					defer cancel()
					deadline, _ := query.Deadline()
					assert.Equal(t, time.Second, deadline.Sub(start))
					<-query.Done()
					ended <- query.Err()
					return 0, query.Err()
				},
			})
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_, err := cache.Get(ctx, "key")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.Equal(t, want, <-ended)
			require.Equal(t, min(patience, time.Second), time.Since(start))
		})
	}
}

func TestALoadsContextEndsWithTheLoad(t *testing.T) {
	var kept context.Context
	cache, _ := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{
		Load: func(ctx context.Context, _ string) (int, error) { kept = ctx; return 0, nil },
	})
	get(t, cache, "key")
	<-kept.Done()
	require.Equal(t, context.Canceled, kept.Err())
}
