package client_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

var neverHot = client.Rule{Threshold: 1 << 30}

var keeps = map[string]client.Keep{"KeepHot": client.KeepHot, "KeepAll": client.KeepAll}

// unlinked returns a client of a cluster that it never reaches.
func unlinked(t *testing.T) *client.Client {
	t.Helper()
	return newClient(t, client.Config{Nodes: []string{freeport.Address(t)}})
}

// failuresInAStall sends 800 cold reads a second, with deadlines of 250 ms, to an
// origin of 20 connections and 20 ms that stalls for 3 s.
func failuresInAStall(t *testing.T, through func(load func(context.Context, string) (int, error)) func(context.Context, string) (int, error)) int {
	start, connections := time.Now(), make(chan struct{}, 20)
	read := through(func(ctx context.Context, _ string) (int, error) {
		select {
		case connections <- struct{}{}:
			defer func() { <-connections }()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		took := 20 * time.Millisecond
		if at := time.Since(start); at > time.Second && at < 4*time.Second {
			took += 4*time.Second - at
		}
		clock.Sleep(ctx, took)
		return 0, ctx.Err()
	})
	var failures atomic.Int32
	var readers sync.WaitGroup
	for i := range 20 * 800 {
		time.Sleep(time.Second / 800)
		readers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
			defer cancel()
			if _, err := read(ctx, fmt.Sprint("key:", i)); err != nil {
				failures.Add(1)
			}
		})
	}
	readers.Wait()
	return int(failures.Load())
}

func TestAStalledOriginFailsNoMoreReadsThanWithoutACache(t *testing.T) {
	type load = func(context.Context, string) (int, error)
	for name, keep := range keeps {
		bubble(t, name, func(t *testing.T) {
			direct := failuresInAStall(t, func(l load) load { return l })
			cached := failuresInAStall(t, func(l load) load {
				cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{Load: l, Keep: keep})
				return cache.Get
			})
			t.Logf("%d reads failed, and %d with no cache", cached, direct)
			require.Greater(t, direct, 2000)
			require.LessOrEqual(t, cached, direct+direct/50)
		})
	}
}

func TestOnlyAFewLoadsOfHotKeysOutliveTheirReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{
			FillOnRead: true, MaxBackgroundLoads: 3,
			Load: func(ctx context.Context, _ string) (int, error) {
				clock.Sleep(ctx, time.Second)
				return 1, ctx.Err()
			},
		})
		for _, key := range numbered(10) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			_, err := cache.Get(ctx, key)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		time.Sleep(2 * time.Second)
		require.Equal(t, 3, cache.Stats().Cached)
		require.Zero(t, cache.Stats().LoadErrors, "a load that was given up is no failure of the origin")
	})
}

func TestOneStuckLoadOfAColdKeyDoesNotFailItsLaterReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, o := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{Keep: client.KeepAll})
		defer o.holdNextLoad()()
		var failed atomic.Int32
		for range 100 {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
				defer cancel()
				if _, err := cache.Get(ctx, "key"); err != nil {
					failed.Add(1)
				}
			}()
			time.Sleep(100 * time.Millisecond)
		}
		require.EqualValues(t, 3, failed.Load(), "those that came before the first gave up")
	})
}

func TestAColdReadTakesAsLongAsItsLoader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, unlinked(t), client.CacheConfig[int]{Load: func(context.Context, string) (int, error) {
			time.Sleep(50 * time.Millisecond)
			return 0, nil
		}})
		random, took := rand.New(rand.NewPCG(1, 0)), make([]time.Duration, 150)
		var readers sync.WaitGroup
		for i := range took {
			time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second) / 50))
			readers.Go(func() {
				start := time.Now()
				_, _ = cache.Get(t.Context(), "key")
				took[i] = time.Since(start)
			})
		}
		readers.Wait()
		slices.Sort(took)
		require.Equal(t, 50*time.Millisecond, took[len(took)/2])
		require.Less(t, took[len(took)-1], 65*time.Millisecond)

		before := cache.Stats().Loads
		for range 100 {
			readers.Go(func() { _, _ = cache.Get(t.Context(), "other") })
		}
		readers.Wait()
		require.EqualValues(t, 2, cache.Stats().Loads-before, "the first reader's, and one for the other 99")
	})
}

func TestNotFoundForABatchHidesNoRow(t *testing.T) {
	cache, _ := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{
		FillOnRead: true,
		LoadMany: func(_ context.Context, keys []string) (map[string]int, error) {
			if slices.Contains(keys, "absent") {
				return nil, client.ErrNotFound
			}
			return map[string]int{"a": 1, "b": 2}, nil
		},
	})
	for range 2 {
		values, err := cache.GetMany(t.Context(), []string{"a", "absent", "b"})
		require.NoError(t, err)
		require.Equal(t, map[string]int{"a": 1, "b": 2}, values)
	}
}

func TestLoadersThatReadInACircleGetAnError(t *testing.T) {
	next := map[string]string{"self": "self", "a": "b", "b": "a", "child": "parent"}
	for name, rule := range map[string]client.Rule{"hot": hotAtOnce, "cold": neverHot} {
		bubble(t, name, func(t *testing.T) {
			var cache *client.Cache[int]
			cache, _ = newCache(t, standalone(t, rule), client.CacheConfig[int]{FillOnRead: true, Load: func(ctx context.Context, key string) (int, error) {
				if time.Sleep(time.Millisecond); strings.HasPrefix(key, "endless") {
					return cache.Get(ctx, key+".")
				} else if next[key] == "" {
					return 7, nil
				}
				return cache.Get(ctx, next[key])
			}})
			start, errs := time.Now(), make(chan error)
			for _, key := range []string{"self", "a", "b"} {
				go func() {
					_, err := cache.Get(t.Context(), key)
					errs <- err
				}()
			}
			for range 3 {
				require.ErrorContains(t, <-errs, "read the key that it is loading")
			}
			_, err := cache.Get(t.Context(), "endless")
			require.ErrorContains(t, err, "nested more than")
			values, err := cache.GetMany(t.Context(), []string{"child", "parent"})
			require.NoError(t, err)
			require.Equal(t, map[string]int{"child": 7, "parent": 7}, values)
			require.Less(t, time.Since(start), time.Second)
		})
	}
}

func TestAKeyUnderALimitIsLoadedOnlyWhenItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Prefix: "addr:", Threshold: 1, Limit: client.Limit{Count: 10}})
		cache, o := newCache(t, c, client.CacheConfig[int]{})
		c.Allow("addr:10.0.0.1")
		time.Sleep(time.Second)
		require.True(t, c.IsHot("addr:10.0.0.1"))
		require.Zero(t, o.loadsOf("addr:10.0.0.1"))
		get(t, cache, "addr:10.0.0.1")
		get(t, cache, "addr:10.0.0.1")
		require.Equal(t, 1, o.loadsOf("addr:10.0.0.1"))
	})
}

func TestFillsKeepToTheirRateHottestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, hotAtOnce, client.Rule{Prefix: "viral", Threshold: 1, Window: 100 * time.Millisecond, Hold: time.Hour})
		for _, key := range append(numbered(5000), "viral") {
			c.Observe(key)
		}
		cache, o := newCache(t, c, client.CacheConfig[int]{TTL: time.Hour})
		time.Sleep(time.Millisecond)
		require.Equal(t, 1, o.loadsOf("viral"))
		time.Sleep(2 * time.Second)
		require.InDelta(t, 2250, cache.Stats().Loads, 130)
		time.Sleep(3 * time.Second)
		require.Equal(t, 5001, cache.Stats().Cached)
	})
}

func TestNewClientsShareOneRateOfFills(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	_, err := cluster.API(0).Pin(t.Context(), &pb.PinRequest{App: app, Keys: numbered(9999)})
	require.NoError(t, err)
	var clients []*client.Client
	for range 10 {
		clients = append(clients, connect(t, cluster.Addrs()...))
	}
	observe(clients[0], "viral", 5000)
	require.NoError(t, clients[0].Flush(t.Context()))
	for _, c := range clients {
		eventually(t, "the key is hot", func() bool { return c.IsHot("viral") })
	}
	db, start := newOrigin(), time.Now()
	for _, c := range clients {
		newCache(t, c, client.CacheConfig[int]{Load: db.load})
	}
	loads := func() (sum int) {
		for _, c := range clients {
			sum += int(c.Stats().Loads)
		}
		return sum
	}
	eventually(t, "the fills go on", func() bool { return loads() > 1000 })
	// The first clients may not have heard of the last yet, and then take a larger burst.
	require.Less(t, float64(loads()), 1500+1000*time.Since(start).Seconds())
	eventually(t, "the key that is read goes before the pins", func() bool { return db.loadsOf("viral") == 10 })
	require.Less(t, loads(), 50_000)
}

func TestLargeValuesStayUnderADefaultCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, hotAtOnce)
		value := make([]byte, 1<<20)
		cache, err := client.NewCache(c, client.CacheConfig[[]byte]{Immutable: true, Load: func(context.Context, string) ([]byte, error) { return value, nil }})
		require.NoError(t, err)
		for _, key := range numbered(1000) {
			c.Observe(key)
		}
		time.Sleep(2 * time.Second)
		stats := cache.Stats()
		require.Equal(t, 63, stats.Cached)
		require.InDelta(t, 63<<20, stats.Bytes, 1<<20)
		require.Less(t, stats.Loads, uint64(100), "fills stop once nothing more fits")
	})
}

func TestAClosedCacheFreesItsPrefixAndGoesOnLoading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, tier := standalone(t, hotAtOnce), &recordingTier{}
		old, o := newCache(t, c, client.CacheConfig[int]{Keep: client.KeepAll, Tiers: []client.Tier[int]{tier}})
		get(t, old, "key")
		get(t, old, "key")
		old.Close()
		old.Close()
		require.Equal(t, []int{0, 1}, []int{c.Stats().Cached, int(c.Stats().Hits)})

		successor, _ := newCache(t, c, client.CacheConfig[int]{})
		time.Sleep(time.Millisecond)
		require.Equal(t, 1, successor.Stats().Cached)
		o.write("key", 1)
		require.Equal(t, 1, get(t, old, "key"))
		require.NoError(t, old.Invalidate(t.Context(), "key"))
		require.Equal(t, []string{"key"}, tier.take())
		require.Zero(t, successor.Stats().Cached)

		require.NoError(t, c.Close())
		_, err := client.NewCache(c, client.CacheConfig[int]{Prefix: "x", Load: o.load})
		require.ErrorIs(t, err, client.ErrClosed)
	})
}
