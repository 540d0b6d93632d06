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

type loaded = client.Result[int]

func refresh(t *testing.T, tier *redistier.Tier[int], load func() loaded) loaded {
	return tier.Fetch(t.Context(), []client.Request{{Key: "k", Hot: true, Refresh: true}}, func(context.Context, []client.Request) []loaded {
		return []loaded{load()}
	})[0]
}

func gives(value int) func() loaded { return func() loaded { return loaded{Value: value} } }

// nearExpiry returns two processes' tiers, and an entry with the value 1 that is due for its refresh.
func nearExpiry(t *testing.T, rdb redis.UniversalClient, split func(client.Request) bool) (first, second *redistier.Tier[int]) {
	config := shop
	config.TTL, config.Split = 100*time.Hour, split
	first, err := redistier.New[int](rdb, config)
	require.NoError(t, err)
	second, err = redistier.New[int](rdb, config)
	require.NoError(t, err)
	fetch(t, newTier[int](t, rdb), "k", 1) // which stores it for only 5 minutes
	return first, second
}

func TestOneClientRefreshesWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rdb   redis.UniversalClient
		split func(client.Request) bool
	}{"whole": {redistest.Start(t).Client(), nil}, "split": {redistest.StartCluster(t).Client(), splitAll}} {
		first, second := nearExpiry(t, c.rdb, c.split)
		for range 30 { // which fills any copies
			require.Equal(t, 1, fetch(t, first, "k", 9), "a plain read does not refresh")
		}
		result := refresh(t, first, func() loaded {
			require.Regexp(t, `^1r:[A-Z2-7]{26}:1v:[0-9a-f]{8}:1$`, c.rdb.Get(t.Context(), "shop:hk:k").Val())
			other := refresh(t, second, gives(9))
			require.Equal(t, 1, other.Value, name)
			require.True(t, other.Refresh.Before(time.Now()), "it must look again")
			return loaded{Value: 2}
		})
		require.Equal(t, 2, result.Value, name)
		require.Equal(t, 10*time.Hour, result.Expires.Sub(result.Refresh))
		other := refresh(t, second, gives(9))
		require.Equal(t, 2, other.Value, name)
		require.WithinDuration(t, result.Refresh, other.Refresh, patience)
	}
}

func TestAnOutsideWritersUnlinkVoidsARefresh(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	first, second := nearExpiry(t, rdb, nil)
	refresh(t, first, func() loaded {
		require.NoError(t, rdb.Unlink(t.Context(), "shop:hk:k").Err())
		return loaded{Value: 1}
	})
	require.Equal(t, 2, fetch(t, second, "k", 2))
}

func TestAFailedRefreshLeavesTheEntryToTheNext(t *testing.T) {
	t.Parallel()
	rdb, down := redistest.Start(t).Client(), errors.New("the database is down")
	first, second := nearExpiry(t, rdb, nil)
	before := rdb.Get(t.Context(), "shop:hk:k").Val()
	require.ErrorIs(t, refresh(t, first, func() loaded { return loaded{Err: down} }).Err, down)
	require.Equal(t, before, rdb.Get(t.Context(), "shop:hk:k").Val())
	require.InDelta(t, 4, rdb.PTTL(t.Context(), "shop:hk:k").Val().Minutes(), 1)
	require.Equal(t, 2, refresh(t, second, gives(2)).Value)
}

func TestARowThatIsAboutToExpireIsRefreshedOnce(t *testing.T) {
	t.Parallel()
	first, second := nearExpiry(t, redistest.Start(t).Client(), nil)
	require.Zero(t, refresh(t, first, func() loaded { return loaded{Value: 2, Expires: time.Now().Add(time.Hour)} }).Refresh)
	result := refresh(t, second, gives(9))
	require.Equal(t, 2, result.Value)
	require.Zero(t, result.Refresh)
}

func TestReadersOfAHotKeyDoNotWaitForItsRefresh(t *testing.T) {
	t.Parallel()
	server, o := redistest.Start(t), newOrigin()
	start(t, server.Client(), o, setup{tier: redistier.Config{TTL: time.Hour}}).get("k")
	// For this fleet the entry is due 1 s after it has been read.
	require.True(t, server.Client().PExpire(t.Context(), "shop:hk:k", 10*time.Hour+time.Second).Val())
	load := o.holdNextLoad(t)
	o.set("k", 1)
	var fleet []instance
	for range 4 {
		i := start(t, server.Client(), o, setup{hot: true, tier: redistier.Config{TTL: 100 * time.Hour}, cache: client.CacheConfig[int64]{TTL: time.Hour}})
		i.heat("k")
		fleet = append(fleet, i)
	}
	allRead := func(version int64) bool {
		all := true
		for _, i := range fleet {
			all = i.get("k") == version && all
		}
		return all
	}
	eventually(t, "a refresh begins", func() bool { return allRead(0) && o.loaded() == 2 })
	require.True(t, allRead(0))
	load.open()
	eventually(t, "all have the new row", func() bool { return allRead(1) })
	require.Equal(t, 2, o.loaded())
}
