package redistier_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestBatchesCrossSlots(t *testing.T) {
	t.Parallel()
	ctx, cluster, o, all := t.Context(), redistest.StartCluster(t), newOrigin(), keys(1500)
	want := map[string]int64{}
	for n, key := range all {
		if o.set(key, int64(n%7-1)); n%7 > 0 {
			want[key] = int64(n%7 - 1)
		}
	}
	warmer := start(t, cluster.Client(), o, setup{})
	require.NoError(t, warmer.Warm(ctx, all[:1200]))
	for _, master := range cluster.Masters {
		require.Greater(t, master.Client().DBSize(ctx).Val(), int64(300))
	}
	someSplit := func(r client.Request) bool { return strings.HasSuffix(r.Key, "3") }
	values, err := start(t, cluster.Client(), o, setup{tier: redistier.Config{Split: someSplit}}).GetMany(ctx, all)
	require.NoError(t, err)
	require.Equal(t, want, values)
	require.Equal(t, len(all), o.loaded())

	require.NoError(t, warmer.tier.Delete(ctx, all))
	require.Zero(t, cluster.Client().DBSize(ctx).Val())
}

func TestASplitKeysReadsSpreadOverTheMasters(t *testing.T) {
	t.Parallel()
	const reads = 1500
	ctx, cluster := t.Context(), redistest.StartCluster(t)
	for _, key := range []string{"product:42", "{user:7}:cart"} {
		o := newOrigin()
		i := start(t, cluster.Client(), o, setup{tier: redistier.Config{Split: splitAll}})
		for _, master := range cluster.Masters {
			require.NoError(t, master.Client().ConfigResetStat(ctx).Err())
		}
		for range reads {
			i.get(key)
		}
		var shares []float64
		for _, master := range cluster.Masters {
			stats := master.Client().InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_pttl")
			calls, _, _ := strings.Cut(strings.TrimPrefix(stats, "calls="), ",")
			count, err := strconv.Atoi(calls)
			require.NoError(t, err)
			shares = append(shares, 100*float64(count)/reads)
		}
		t.Logf("%s: %.1f%% of the reads", key, shares)
		require.Less(t, slices.Max(shares), 45.0)
		require.Equal(t, 1, o.loaded())

		require.NoError(t, start(t, cluster.Client(), o, setup{}).Invalidate(ctx, key))
		require.Zero(t, cluster.Client().DBSize(ctx).Val(), "a writer that does not split deletes the copies too")
	}
}

func TestACopyExpiresWithItsEntry(t *testing.T) {
	t.Parallel()
	ctx, rdb, o := t.Context(), redistest.StartCluster(t).Client(), newOrigin()
	start(t, rdb, o, setup{}).get("k")
	require.True(t, rdb.PExpire(ctx, "shop:hk:k", patience).Val())
	start(t, rdb, o, setup{hot: true, tier: redistier.Config{Split: redistier.SplitHot}}).heat("k")
	require.Greater(t, rdb.DBSize(ctx).Val(), int64(1))
	require.NoError(t, rdb.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		for _, name := range master.Keys(ctx, "*").Val() {
			if life := master.PTTL(ctx, name).Val(); life <= 0 || life > patience {
				t.Errorf("%s lives for %v", name, life)
			}
		}
		return nil
	}))
}

func TestClearTakesOnlyItsPrefix(t *testing.T) {
	t.Parallel()
	ctx, rdb, o := t.Context(), redistest.StartCluster(t).Client(), newOrigin()
	i := start(t, rdb, o, setup{tier: redistier.Config{Split: splitAll}})
	require.NoError(t, rdb.Set(ctx, "shop:a*[\\\xff1", "the user's own", 0).Err())
	require.NoError(t, i.Warm(ctx, []string{"ab[\\\xff1", "a*[\\\xfe1"}))
	others := rdb.DBSize(ctx).Val()
	require.NoError(t, i.Warm(ctx, []string{"a*[\\\xff1", "a*[\\\xff2"}))
	require.Equal(t, others+4, rdb.DBSize(ctx).Val())
	require.NoError(t, i.tier.Clear(ctx, "a*[\\\xff"))
	require.Equal(t, others, rdb.DBSize(ctx).Val())
}

func TestOneAddressOfAClusterReachesAllOfIt(t *testing.T) {
	t.Parallel()
	ctx, cluster, o, all := t.Context(), redistest.StartCluster(t), newOrigin(), keys(300)
	whole := cluster.Client()
	for _, master := range cluster.Masters {
		require.NoError(t, master.Client().Do(ctx, "acl", "setuser", "shop", "on", ">secret", "~shop:*", "+@all").Err())
	}
	connect := func() instance {
		rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: cluster.Addrs()[:1], Username: "shop", Password: "secret"})
		t.Cleanup(func() { _ = rdb.Close() })
		return start(t, rdb, o, setup{})
	}
	for range 2 {
		require.NoError(t, connect().Warm(ctx, all))
	}
	require.Equal(t, len(all), o.loaded())
	require.Contains(t, cluster.Masters[2].Client().ClientList(ctx).Val(), "user=shop")

	require.NoError(t, connect().Invalidate(ctx, all[:100]...))
	require.EqualValues(t, 200, whole.DBSize(ctx).Val())
	require.NoError(t, connect().tier.Clear(ctx, "product:"))
	require.Zero(t, whole.DBSize(ctx).Val())
}
