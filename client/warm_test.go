package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
)

var staysHot = client.Rule{Threshold: 1, Hold: time.Hour}

func heated(c *client.Client, keys []string) *client.Client {
	for _, key := range keys {
		c.Observe(key)
	}
	return c
}

func TestAfterWaitWarmEveryHotKeyIsAHit(t *testing.T) {
	cluster, keys := nodetest.Start(t, 3, nodetest.Rules(app, staysHot)), numbered(200)
	require.NoError(t, heated(connect(t, cluster.Addrs()...), keys).Flush(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, onRead := range []bool{false, true} {
		cache, _ := newCache(t, newClient(t, client.Config{Nodes: cluster.Addrs()}), client.CacheConfig[int]{TTL: time.Hour, FillOnRead: onRead})
		require.NoError(t, cache.WaitWarm(ctx))
		_, err := cache.GetMany(ctx, keys)
		require.NoError(t, err)
		require.EqualValues(t, len(keys), cache.Stats().Hits)
	}
}

func TestWaitWarmKeepsToTheFillRateAndLoadsEachKeyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, heated(standalone(t, staysHot), numbered(5000)), client.CacheConfig[int]{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, cache.WaitWarm(ctx), context.DeadlineExceeded)
		require.NoError(t, cache.WaitWarm(t.Context()))
		require.Equal(t, 5000, cache.Stats().Cached)
		require.EqualValues(t, 5000, cache.Stats().Loads)
	})
}

func TestWaitWarmPassesOverWhatCannotBeKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, staysHot,
			client.Rule{Key: "observed", Threshold: 1, Mode: client.ModeObserve}, client.Rule{Key: "limited", Threshold: 1, Limit: client.Limit{Count: 1, Per: time.Second}})
		cache, db := newCache(t, heated(c, append(numbered(100), "observed", "limited")), client.CacheConfig[int]{MaxEntries: 10})
		require.NoError(t, cache.WaitWarm(t.Context()))
		require.Equal(t, 10, cache.Stats().Cached)
		require.Zero(t, db.loadsOf("observed")+db.loadsOf("limited"))
	})
}

func TestWaitWarmReportsFailedLoadsAndTriesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mended atomic.Bool
		down := errors.New("the database is down")
		cache, _ := newCache(t, heated(standalone(t, staysHot), []string{"good", "missing", "bad"}), client.CacheConfig[int]{
			Load: func(_ context.Context, key string) (int, error) {
				time.Sleep(time.Millisecond)
				if key == "missing" {
					return 0, client.ErrNotFound
				} else if key == "bad" && !mended.Load() {
					return 0, down
				}
				return 1, nil
			},
		})
		err := cache.WaitWarm(t.Context())
		require.ErrorIs(t, err, down)
		require.ErrorContains(t, err, "1 of the hot keys")
		mended.Store(true)
		require.NoError(t, cache.WaitWarm(t.Context()))
		require.Equal(t, 3, cache.Stats().Cached)
	})
}

func TestWaitWarmDoesNotWaitForEverForADeadCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, unlinked(t), client.CacheConfig[int]{})
		start := time.Now()
		require.ErrorContains(t, cache.WaitWarm(context.Background()), "not warm")
		require.Equal(t, 10*time.Second, time.Since(start))

		time.AfterFunc(time.Second, cache.Close)
		require.ErrorIs(t, cache.WaitWarm(context.Background()), client.ErrClosed)
		require.Equal(t, 11*time.Second, time.Since(start))
	})
}

func TestWaitWarmEndsWithItsCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := heated(standalone(t, staysHot), numbered(100))
		cache, _ := newCache(t, c, client.CacheConfig[int]{FillRate: 1})
		time.AfterFunc(time.Second, func() { _ = c.Close() })
		require.ErrorIs(t, cache.WaitWarm(t.Context()), client.ErrClosed)
		require.ErrorIs(t, cache.WaitWarm(t.Context()), client.ErrClosed)
	})
}
