package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
)

// These tests run a standalone client on synctest's clock, where sleeping takes no time.

var hotAtOnce = client.Rule{Threshold: 1, Hold: 24 * time.Hour}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestStandaloneCachesFromTheTenthRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Threshold: 10, Window: time.Minute, Hold: time.Minute})
		require.NoError(t, c.WaitReady(t.Context()))
		cache, o := newCache(t, c, client.CacheConfig[int]{})
		for read := 1; read <= 20; read++ {
			get(t, cache, "key")
			require.Equal(t, read >= 10, c.IsHot("key"), "read %d", read)
			synctest.Wait()
		}
		require.Equal(t, 10, o.loadsOf("key"))
		stats := cache.Stats()
		require.Equal(t, client.Stats{Hits: 10, Misses: 10, Loads: 10, HotKeys: 1, Cached: 1, Bytes: 411, Leased: true}, stats)

		time.Sleep(119 * time.Second)
		require.True(t, c.IsHot("key"))
		time.Sleep(2 * time.Second)
		require.False(t, c.IsHot("key"))
		require.Zero(t, cache.Stats().Cached)
	})
}

func TestHitsKeepAKeyHotWithoutLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Threshold: 5, Window: time.Second, Hold: time.Second})
		cache, o := newCache(t, c, client.CacheConfig[int]{TTL: time.Hour})
		observe(c, "key", 5)
		for range 1000 {
			time.Sleep(100 * time.Millisecond)
			get(t, cache, "key")
		}
		require.Equal(t, 1, o.loadsOf("key"))
	})
}

func TestReadersShareALoad(t *testing.T) {
	for name, rule := range map[string]client.Rule{"hot": hotAtOnce, "cold": {}} {
		bubble(t, name, func(t *testing.T) {
			cache, o := newCache(t, standalone(t, rule), client.CacheConfig[int]{FillOnRead: true})
			o.write("key", 7)
			release := o.holdNextLoad()
			first, cancel := context.WithCancel(t.Context())
			var served, cancelled atomic.Int32
			for reader := range 100 {
				ctx := t.Context()
				if reader == 0 {
					ctx = first
				}
				go func() {
					if version, err := cache.Get(ctx, "key"); errors.Is(err, context.Canceled) {
						cancelled.Add(1)
					} else if version == 7 {
						served.Add(1)
					}
				}()
				synctest.Wait()
			}
			cancel()
			synctest.Wait()
			release()
			synctest.Wait()
			require.Equal(t, []int32{99, 1}, []int32{served.Load(), cancelled.Load()})
			require.Equal(t, 1, o.loadsOf("key"))
		})
	}
}

func TestAFailedLoadFailsItsReadersAndIsNotCached(t *testing.T) {
	for want, fail := range map[string]func() error{
		"database is down": func() error { return errors.New("database is down") },
		"panicked: boom":   func() error { panic("boom") },
		"panicked: <nil>":  func() error { runtime.Goexit(); return nil },
		"more than 10s":    func() error { time.Sleep(time.Minute); return nil },
	} {
		bubble(t, want, func(t *testing.T) {
			var loads atomic.Int32
			cache, _ := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{
				FillOnRead: true,
				Load: func(context.Context, string) (int, error) {
					if time.Sleep(time.Second); loads.Add(1) == 1 {
						return 1, fail()
					}
					return 2, nil
				},
			})
			errs := make(chan error)
			for range 10 {
				go func() {
					_, err := cache.Get(t.Context(), "key")
					errs <- err
				}()
			}
			for range 10 {
				require.ErrorContains(t, <-errs, want)
			}
			require.Equal(t, 2, get(t, cache, "key"))
			require.EqualValues(t, 1, cache.Stats().LoadErrors)
			time.Sleep(time.Minute)
		})
	}
}

func TestALoaderThatEndsItsGoroutineFailsOnlyItsKeyOfABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{
			Keep: client.KeepAll,
			Load: func(_ context.Context, key string) (int, error) {
				if key == "fatal" {
					runtime.Goexit()
				}
				return 1, nil
			},
		})
		values, err := cache.GetMany(t.Context(), []string{"fine", "fatal"})
		require.ErrorContains(t, err, "panicked")
		require.Equal(t, map[string]int{"fine": 1}, values)
		require.Equal(t, 1, cache.Stats().Cached)
	})
}

func TestNotFoundIsCachedBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, o := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{FillOnRead: true, ServeStale: time.Hour})
		o.write("key", -1)
		for range 5 {
			_, err := cache.Get(t.Context(), "key")
			require.ErrorIs(t, err, client.ErrNotFound)
		}
		require.Equal(t, 1, o.loadsOf("key"))
		o.write("key", 1)
		time.Sleep(2 * time.Second)
		require.Equal(t, 1, get(t, cache, "key"))
		require.Zero(t, cache.Stats().LoadErrors)
	})
}

func TestAValueThatIsReadIsRefreshedAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		cache, _ := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{
			TTL: 10 * time.Second,
			Load: func(context.Context, string) (int, error) {
				defer time.Sleep(2 * time.Second)
				return int(time.Since(start)), nil
			},
		})
		for range 1000 {
			loaded := time.Duration(get(t, cache, "key"))
			require.Less(t, time.Since(start)-loaded, 10*time.Second)
			time.Sleep(100 * time.Millisecond)
		}
		require.EqualValues(t, 1, cache.Stats().Misses)
		time.Sleep(2 * time.Second)
	})
}

func TestJitterSpreadsExpiryAndOnlyShortens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool // so that no refresh hides an expiry
		cache, _ := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{
			TTL: 10 * time.Second, FillOnRead: true,
			Load: func(context.Context, string) (int, error) {
				if failing.Load() {
					return 0, errors.New("down")
				}
				return 1, nil
			},
		})
		keys := numbered(1000)
		alive := func() int {
			values, _ := cache.GetMany(t.Context(), keys)
			return len(values)
		}
		require.Equal(t, 1000, alive())
		failing.Store(true)
		time.Sleep(8999 * time.Millisecond)
		require.Equal(t, 1000, alive())
		time.Sleep(501 * time.Millisecond)
		require.InDelta(t, 500, alive(), 120)
		time.Sleep(500 * time.Millisecond)
		require.Zero(t, alive())
	})
}

func numbered(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprint("key:", i))
	}
	return keys
}

func TestServeStaleBridgesAFailingOriginButNoInvalidation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int32
		cache, _ := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{
			TTL: time.Second, ServeStale: time.Minute, FillOnRead: true,
			Load: func(context.Context, string) (int, error) {
				if loads.Add(1) > 2 {
					return 0, errors.New("down")
				}
				return 1, nil
			},
		})
		get(t, cache, "a")
		get(t, cache, "b")
		time.Sleep(30 * time.Second)
		for range 100 {
			require.Equal(t, 1, get(t, cache, "a"))
			synctest.Wait()
		}
		require.EqualValues(t, 3, loads.Load(), "one refresh for all those reads")

		require.NoError(t, cache.Invalidate(t.Context(), "b"))
		_, err := cache.Get(t.Context(), "b")
		require.EqualError(t, err, "down")
		time.Sleep(31 * time.Second)
		_, err = cache.Get(t.Context(), "a")
		require.EqualError(t, err, "down")
	})
}

func TestAFullCacheDropsItsCoolestKeys(t *testing.T) {
	for name, config := range map[string]client.CacheConfig[int]{
		"entries": {MaxEntries: 10},
		"bytes":   {MaxBytes: 1050, Weigh: func(string, int) int64 { return 100 }},
	} {
		bubble(t, name, func(t *testing.T) {
			c := standalone(t, hotAtOnce)
			config.TTL = time.Hour
			cache, o := newCache(t, c, config)
			keys := numbered(10)
			busy := keys[:5]
			for _, key := range keys {
				c.Observe(key)
			}
			for range 300 {
				time.Sleep(100 * time.Millisecond)
				_, err := cache.GetMany(t.Context(), busy)
				require.NoError(t, err)
			}
			newcomers := []string{"new:1", "new:2", "new:3", "new:4", "new:5"}
			for _, key := range newcomers {
				c.Observe(key)
			}
			synctest.Wait()
			require.Equal(t, 10, cache.Stats().Cached)
			for _, key := range slices.Concat(busy, newcomers) {
				get(t, cache, key)
				require.Equal(t, 1, o.loadsOf(key), key)
			}
		})
	}
}

func TestFillsWaitForAReadOrRunOnABoundedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, hotAtOnce)
		lazy, lazyOrigin := newCache(t, c, client.CacheConfig[int]{Prefix: "lazy:", FillOnRead: true})
		c.Observe("lazy:1")
		for _, key := range numbered(20) {
			c.Observe(key) // before their cache exists
		}
		var running atomic.Int32
		eager, _ := newCache(t, c, client.CacheConfig[int]{
			Prefix: "key:", MaxBackgroundLoads: 3,
			Load: func(context.Context, string) (int, error) {
				running.Add(1)
				defer running.Add(-1)
				time.Sleep(time.Second)
				return 1, nil
			},
		})
		time.Sleep(time.Second / 2)
		require.EqualValues(t, 3, running.Load())
		time.Sleep(7 * time.Second)
		require.Equal(t, 20, eager.Stats().Cached)
		require.Zero(t, lazyOrigin.loadsOf("lazy:1"))
		get(t, lazy, "lazy:1")
		require.Equal(t, 1, lazy.Stats().Cached)
	})
}

func TestAFillFindsItsKeyHot(t *testing.T) {
	c := standalone(t, hotAtOnce)
	sawHot := make(chan bool)
	newCache(t, c, client.CacheConfig[int]{Load: func(_ context.Context, key string) (int, error) {
		sawHot <- c.IsHot(key)
		return 0, nil
	}})
	for _, key := range numbered(2000) {
		c.Observe(key)
		require.True(t, <-sawHot)
	}
}

func TestGetManyLoadsWhatItLacksInOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls [][]string
		c := standalone(t, client.Rule{Key: "hot", Threshold: 1})
		cache, _ := newCache(t, c, client.CacheConfig[int]{
			FillOnRead: true,
			LoadMany: func(_ context.Context, keys []string) (map[string]int, error) {
				calls = append(calls, keys)
				return map[string]int{"hot": 1, "cold": 2, "unasked": 3}, nil
			},
		})
		get(t, cache, "hot")
		values, err := cache.GetMany(t.Context(), []string{"hot", "cold", "absent", "cold"})
		require.NoError(t, err)
		require.Equal(t, map[string]int{"hot": 1, "cold": 2}, values)
		require.Equal(t, [][]string{{"hot"}, {"cold", "absent"}}, calls)

		misses := cache.Stats().Misses
		require.NoError(t, cache.Warm(t.Context(), numbered(2500)))
		require.Len(t, calls, 5)
		require.Equal(t, misses, cache.Stats().Misses, "warming is no read")
	})
}

func TestALoadSeesNoValueOfItsCaller(t *testing.T) {
	type tenant struct{}
	load := func(ctx context.Context, _ string) (int, error) {
		id, _ := ctx.Value(tenant{}).(int)
		return id, nil
	}
	c, caller := standalone(t), context.WithValue(t.Context(), tenant{}, 7)
	plain, _ := newCache(t, c, client.CacheConfig[int]{Prefix: "a", Load: load})
	traced, _ := newCache(t, c, client.CacheConfig[int]{Prefix: "b", Load: load, LoadContext: func(load, caller context.Context) context.Context {
		return context.WithValue(load, tenant{}, caller.Value(tenant{}))
	}})
	seen, _ := plain.Get(caller, "a")
	require.Zero(t, seen)
	seen, _ = traced.Get(caller, "b")
	require.Equal(t, 7, seen)
}

func TestEachReaderGetsItsOwnClone(t *testing.T) {
	cache, err := client.NewCache(standalone(t, hotAtOnce), client.CacheConfig[map[string]int]{
		Clone: maps.Clone[map[string]int],
		Load:  func(context.Context, string) (map[string]int, error) { return map[string]int{"price": 1}, nil },
	})
	require.NoError(t, err)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			row, _ := cache.Get(t.Context(), "key")
			row["price"]++
		})
	}
	readers.Wait()
	row, _ := cache.Get(t.Context(), "key")
	require.Equal(t, 1, row["price"])
}

func configError[V any](c *client.Client, config client.CacheConfig[V]) error {
	config.Load = func(context.Context, string) (value V, err error) { return value, nil }
	_, err := client.NewCache(c, config)
	return err
}

func TestCacheConfigErrorsNameTheirCause(t *testing.T) {
	type dated struct{ When [2]time.Time }
	type tagged struct{ inner struct{ Tags []string } } //nolint:unused // only its type matters
	c := standalone(t)
	require.NoError(t, configError(c, client.CacheConfig[dated]{Prefix: "user:"}))
	require.NoError(t, configError(c, client.CacheConfig[tagged]{Prefix: "tag:", Immutable: true}))
	require.ErrorContains(t, configError(c, client.CacheConfig[tagged]{}), "set Clone, or Immutable")
	require.ErrorContains(t, configError(c, client.CacheConfig[int]{Prefix: "user:1"}), `overlaps "user:"`)
	require.ErrorContains(t, configError(c, client.CacheConfig[int]{Prefix: "t"}), `overlaps "tag:"`)
	require.ErrorContains(t, configError(c, client.CacheConfig[int]{TTL: -1}), "TTL is negative")
	require.ErrorContains(t, configError(c, client.CacheConfig[int]{Keep: 2}), "KeepHot or KeepAll")
	_, err := client.NewCache(c, client.CacheConfig[int]{})
	require.ErrorContains(t, err, "set Load or LoadMany")

	cache, _ := newCache(t, c, client.CacheConfig[int]{Prefix: "product:"})
	_, err = cache.Get(t.Context(), "order:1")
	require.ErrorContains(t, err, `prefix "product:"`)
	require.ErrorContains(t, cache.Invalidate(t.Context(), "order:1"), `prefix "product:"`)
}

func TestReadsGoOnAfterClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, hotAtOnce)
		var loads atomic.Int32
		cache, _ := newCache(t, c, client.CacheConfig[int]{Load: func(ctx context.Context, _ string) (int, error) {
			if loads.Add(1) == 1 {
				<-ctx.Done()
			}
			return 1, ctx.Err()
		}})
		c.Observe("key")
		time.Sleep(time.Millisecond)
		joined := make(chan error)
		go func() {
			_, err := cache.Get(t.Context(), "key")
			joined <- err
		}()
		synctest.Wait()
		require.NoError(t, c.Close())
		require.NoError(t, <-joined, "it had joined a fill, which Close cancelled")
		get(t, cache, "key")
		require.EqualValues(t, 3, loads.Load())
		require.ErrorIs(t, c.WaitReady(t.Context()), client.ErrClosed)
	})
}

func TestAWatcherThatFallsBehindSkipsToThePresent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Threshold: 1, Window: time.Second, Hold: time.Second}, client.Rule{Prefix: "stays", Threshold: 1, Hold: time.Hour})
		c.Observe("stays")
		c.Observe("goes")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var events []client.Event
		for event := range c.Watch(ctx) {
			if events = append(events, event); len(events) == 2 {
				for _, key := range numbered(9000) {
					c.Observe(key)
				}
				time.Sleep(10 * time.Second)
				c.Observe("stays too")
			}
		}
		require.ElementsMatch(t, []client.Event{{Key: "goes"}, {Key: "stays", Hot: true, Invalidated: true}, {Key: "stays too", Hot: true}}, events[2:])
	})
}
