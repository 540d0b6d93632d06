package redistier_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestKeysWrittenTogetherExpireApart(t *testing.T) {
	t.Parallel()
	const ttl = 100 * time.Hour // so long that the time the test takes does not show
	ctx, rdb, all := t.Context(), redistest.Start(t).Client(), keys(10_000)
	require.NoError(t, start(t, rdb, newOrigin(), setup{tier: redistier.Config{TTL: ttl}}).Warm(ctx, all))
	lives, err := rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range all {
			pipe.PTTL(ctx, "shop:hk:"+key)
		}
		return nil
	})
	require.NoError(t, err)
	var tenths [10]int
	for _, cmd := range lives {
		life := cmd.(*redis.DurationCmd).Val()
		require.True(t, ttl/5*4-time.Hour < life && life <= ttl, life)
		tenths[(life-ttl/5*4)/(ttl/50)%10]++
	}
	t.Log("keys in each tenth of the jitter range:", tenths)
	for _, count := range tenths {
		require.InDelta(t, 1000, count, 200)
	}
}

func TestNotFoundIsKeptBriefly(t *testing.T) {
	t.Parallel()
	rdb, o := redistest.Start(t).Client(), newOrigin()
	o.set("k", -1)
	for range 2 {
		_, err := start(t, rdb, o, setup{tier: redistier.Config{TTL: time.Hour, NotFoundTTL: time.Minute}}).Get(t.Context(), "k")
		require.ErrorIs(t, err, client.ErrNotFound)
	}
	require.Equal(t, 1, o.loaded())
	require.LessOrEqual(t, rdb.PTTL(t.Context(), "shop:hk:k").Val(), time.Minute)
}

func TestALocalCopyExpiresWithItsEntry(t *testing.T) {
	t.Parallel()
	ctx, rdb, o := t.Context(), redistest.Start(t).Client(), newOrigin()
	start(t, rdb, o, setup{}).get("k")
	require.True(t, rdb.PExpire(ctx, "shop:hk:k", time.Second).Val())
	i := start(t, rdb, o, setup{hot: true, tier: redistier.Config{TTL: 2 * time.Second}, cache: client.CacheConfig[int64]{TTL: time.Hour}})
	i.heat("k")
	o.set("k", 1)
	eventually(t, "the entry expires", func() bool { return rdb.Exists(ctx, "shop:hk:k").Val() == 0 })
	require.EqualValues(t, 1, i.get("k"))
}

func TestServeStaleOutlastsTheEntryButNoInvalidation(t *testing.T) {
	t.Parallel()
	ctx, rdb, o := t.Context(), redistest.Start(t).Client(), newOrigin()
	i := start(t, rdb, o, setup{hot: true, tier: redistier.Config{TTL: 300 * time.Millisecond}, cache: client.CacheConfig[int64]{ServeStale: time.Hour}})
	o.set("k", 1)
	i.heat("k")
	down := errors.New("the database is down")
	o.with(func() { o.err = down })
	for deadline := time.Now().Add(patience); i.Stats().LoadErrors == 0; time.Sleep(time.Millisecond) {
		require.EqualValues(t, 1, i.get("k"))
		require.True(t, time.Now().Before(deadline), "no refresh reached the origin")
	}
	require.EqualValues(t, 1, i.get("k"))
	require.NoError(t, i.Invalidate(ctx, "k"))
	_, err := i.Get(ctx, "k")
	require.ErrorIs(t, err, down)
}

func TestTheSecondDeleteRemovesWhatALaggingReplicaGave(t *testing.T) {
	t.Parallel()
	server, replica, second := redistest.Start(t), newOrigin(), newGate(t)
	rdb, deletes := server.Client(), 0
	rdb.AddHook(beforePipeline(func(cmd redis.Cmder) error {
		if cmd.Name() == "unlink" {
			if deletes++; deletes == 2 {
				second.pass()
			}
		}
		return nil
	}))
	writer := start(t, rdb, replica, setup{cache: client.CacheConfig[int64]{InvalidateAgainAfter: 500 * time.Millisecond}})
	reader := start(t, server.Client(), replica, setup{})
	require.NoError(t, writer.Invalidate(t.Context(), "k"))
	reader.get("k")
	replica.set("k", 1)
	require.Zero(t, reader.get("k"), "Redis holds the replica's old row")
	second.open()
	eventually(t, "the new row is read", func() bool { return reader.get("k") == 1 })
}

// sale is a tier for which version 0 of a row has expired.
type sale struct{}

func (sale) Delete(context.Context, []string) error { return nil }
func (sale) Clear(context.Context, string) error    { return nil }

func (sale) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[int64]) []client.Result[int64] {
	results := next(ctx, requests)
	for i := range results {
		if results[i].Value == 0 {
			results[i].Expires = time.Unix(1, 0)
		}
	}
	return results
}

func TestATierBeforeRedisBindsItsExpiry(t *testing.T) {
	t.Parallel()
	rdb, o := redistest.Start(t).Client(), newOrigin()
	i := start(t, rdb, o, setup{front: sale{}})
	require.Zero(t, i.get("k"))
	o.set("k", 1)
	for range 3 {
		require.EqualValues(t, 1, i.get("k"))
	}
	loads := o.loaded()
	require.EqualValues(t, 1, start(t, rdb, o, setup{front: sale{}}).get("k"))
	require.Equal(t, loads, o.loaded(), "Redis has the new row")
}

func TestAnEntryExpiresAtItsValuesEnd(t *testing.T) {
	rdb, o, now := redistest.Start(t).Client(), newOrigin(), time.Now()
	ends := map[string]time.Time{"soon": now.Add(time.Hour), "past": now.Add(-time.Second), "never": {}}
	i := start(t, rdb, o, setup{tier: redistier.Config{TTL: 100 * time.Hour}, cache: client.CacheConfig[int64]{
		Expires: func(key string, _ int64) time.Time { return ends[key] },
	}})
	require.NoError(t, i.Warm(t.Context(), []string{"soon", "past", "never"}))
	require.InDelta(t, time.Hour, rdb.PTTL(t.Context(), "shop:hk:soon").Val(), float64(patience))
	require.Greater(t, rdb.PTTL(t.Context(), "shop:hk:never").Val(), 70*time.Hour)
	require.Zero(t, rdb.Exists(t.Context(), "shop:hk:past").Val())
	require.Equal(t, 3, o.loaded())
}
