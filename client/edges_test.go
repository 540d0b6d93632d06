package client_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestClientsThatRepeatDifferentlyDoNotRepeatEachOther(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	var clients []*client.Client
	for _, after := range []time.Duration{10 * time.Millisecond, 20 * time.Millisecond} {
		clients = append(clients, connect(t, cluster.Addrs()...))
		newCache(t, clients[len(clients)-1], client.CacheConfig[int]{InvalidateAgainAfter: after})
	}
	// Each client has more prefixes to repeat than one message may carry.
	for round := range 3 {
		prefixes := numbered(100 * (round + 1))[100*round:]
		_, err := cluster.API(0).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Prefixes: prefixes})
		require.NoError(t, err)
	}
	// The second would otherwise hand the first a repeat for each of its own, and the other way round.
	tier := newMapTier("shared")
	newCache(t, connect(t, cluster.Addrs()...), client.CacheConfig[int]{Prefix: "row", Tiers: tiers(tier)})
	require.NoError(t, clients[0].Invalidate(t.Context(), "row"))
	eventually(t, "both have repeated it", func() bool { return tier.deleted() >= 3 })
	for _, c := range clients {
		require.NoError(t, c.Close())
	}
	require.Equal(t, 3, tier.deleted())
}

func TestAPrivateTierIsClearedAfterAnOutage(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, nodetest.Rules(app, neverHot))
	s := keeper(t, cluster, client.CacheConfig[int]{Tiers: tiers(newMapTier(""))})
	s.keep(t, "key")
	cluster.Kill(0)
	s.origin.write("key", 1) // as if a writer had got to the restarted node first
	cluster.Restart(0)
	eventually(t, "the old value is gone", func() bool { return get(t, s.cache, "key") == 1 })
}

func TestAReadOfOneKeyDoesNotWaitForAnothersBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{Keep: client.KeepAll, Load: func(ctx context.Context, key string) (int, error) {
			if key == "slow" {
				<-ctx.Done()
			}
			return 1, nil // as a loader might that takes the end of its context for the end of its rows
		}})
		go func() {
			time.Sleep(time.Second)
			start := time.Now()
			if _, err := cache.Get(t.Context(), "fast"); err != nil || time.Since(start) > 0 {
				t.Errorf("it took %v: %v", time.Since(start), err)
			}
		}()
		values, err := cache.GetMany(t.Context(), []string{"slow", "fast"})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, map[string]int{"fast": 1}, values)
	})
}

func TestImpatientReadersDoNotKeepAKeyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{Keep: client.KeepAll, Load: func(ctx context.Context, _ string) (int, error) {
			clock.Sleep(ctx, 300*time.Millisecond)
			return 1, nil
		}})
		for i := range 100 {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), []time.Duration{time.Second, 50 * time.Millisecond}[i%2])
				defer cancel()
				_, _ = cache.Get(ctx, "key")
			}()
			time.Sleep(101 * time.Millisecond)
		}
		require.EqualValues(t, 97, cache.Stats().Hits)
	})
}

func TestAWriterThatCannotWaitForRoomClearsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &recordingTier{}
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{InvalidateAgainAfter: 10 * time.Second, Tiers: tiers(tier)})
		require.NoError(t, cache.Invalidate(t.Context(), tooManyToQueue()...))
		start := time.Now()
		require.NoError(t, cache.Invalidate(t.Context(), "key"))
		require.Less(t, time.Since(start), 3*time.Second)
		time.Sleep(11 * time.Second)
		deleted := tier.take()
		require.Len(t, deleted, 2*5001)
		require.False(t, slices.Contains(deleted, "*"))
	})
}

// funcTier is a tier with some of its methods replaced.
type funcTier struct {
	recordingTier
	fetch  func(context.Context, []client.Request, client.Fetch[int]) []client.Result[int]
	delete func(context.Context, []string) error
}

func (f *funcTier) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[int]) []client.Result[int] {
	return f.fetch(ctx, requests, next)
}

func (f *funcTier) Delete(ctx context.Context, keys []string) error { return f.delete(ctx, keys) }

func TestRetriesShrinkToWhatASlowTierCanDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(&funcTier{delete: func(ctx context.Context, keys []string) error {
			clock.Sleep(ctx, time.Duration(len(keys))*time.Millisecond)
			return ctx.Err()
		}})})
		require.ErrorIs(t, cache.Invalidate(t.Context(), numbered(5000)...), client.ErrUnconfirmed)
		time.Sleep(30 * time.Second)
		require.Zero(t, cache.Stats().Unconfirmed)
	})
}

func TestADeleteThatIsInDoubtIsOwedForAllItsKeys(t *testing.T) {
	partial := &client.PartialError{Keys: []string{"a"}, Err: errors.New("down")}
	for name, fail := range map[string]func() error{
		"joined":  func() error { return errors.Join(partial, errors.New("so is another shard")) },
		"renamed": func() error { return &client.PartialError{Keys: []string{"shard/a"}, Err: partial} },
		"panic":   func() error { panic("boom") },
	} {
		bubble(t, name, func(t *testing.T) {
			cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(&funcTier{delete: func(context.Context, []string) error { return fail() }})})
			require.ErrorIs(t, cache.Invalidate(t.Context(), "a", "b"), client.ErrUnconfirmed)
			time.Sleep(time.Second)
			require.Equal(t, 2, cache.Stats().Unconfirmed)
		})
	}
}

func TestATiersShortAnswerIsAnError(t *testing.T) {
	cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(&funcTier{
		fetch: func(context.Context, []client.Request, client.Fetch[int]) []client.Result[int] {
			return make([]client.Result[int], 0, 8)
		},
	})})
	_, err := cache.Get(t.Context(), "key")
	require.ErrorContains(t, err, "gave 0 results for 1 requests")
}

func TestAResultThatATierKeepsWholeStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept atomic.Pointer[[]client.Result[int]]
		whole := &funcTier{
			fetch: func(ctx context.Context, requests []client.Request, next client.Fetch[int]) []client.Result[int] {
				kept.CompareAndSwap(nil, new(next(ctx, requests)))
				return slices.Clone(*kept.Load())
			},
			delete: func(context.Context, []string) error { kept.Store(nil); return nil },
		}
		cache, o := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(whole, &endingTier{start: time.Now()})})
		for _, end := range []int{10, 20} {
			o.write("sale", end)
			require.Equal(t, end, get(t, cache, "sale"))
			time.Sleep(10 * time.Second)
		}
	})
}

func TestClosingACacheLeavesNoWayToAnOldValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, private, shared := standalone(t, neverHot), newMapTier(""), newMapTier("shared")
		closed, o := newCache(t, c, client.CacheConfig[int]{Prefix: "a", Tiers: tiers(private)})
		get(t, closed, "a")
		closed.Close()
		defer o.holdNextLoad()()
		go func() { _, _ = closed.Get(t.Context(), "a") }()
		synctest.Wait()
		o.write("a", 1)
		require.NoError(t, c.Invalidate(t.Context(), "a"))
		require.Equal(t, 1, get(t, closed, "a"))

		reopened, _ := newCache(t, c, client.CacheConfig[int]{Prefix: "a", Tiers: tiers(private), Load: o.load})
		require.Equal(t, 1, get(t, reopened, "a"))

		config := client.CacheConfig[int]{Prefix: "b", Tiers: tiers(shared), Load: o.load}
		first, _ := newCache(t, c, config)
		get(t, first, "b")
		shared.breakFor("b")
		o.write("b", 1)
		require.ErrorIs(t, first.Invalidate(t.Context(), "b"), client.ErrUnconfirmed)
		first.Close()
		second, _ := newCache(t, c, config)
		require.Equal(t, 1, get(t, second, "b"))
	})
}
