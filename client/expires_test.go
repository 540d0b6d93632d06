package client_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
)

// sale is a cache whose version 0 ends after that long, and whose others have no end.
func sale(d time.Duration, list ...client.Tier[int]) client.CacheConfig[int] {
	config, end := keepingAll(list...), time.Now().Add(d)
	config.Expires = func(_ string, version int) (none time.Time) {
		if version == 0 {
			return end
		}
		return none
	}
	return config
}

func TestNothingServesAValuePastItsEnd(t *testing.T) {
	for name, change := range map[string]func(*client.CacheConfig[int]){
		"memory":                   func(*client.CacheConfig[int]) {},
		"ServeStale":               func(c *client.CacheConfig[int]) { c.ServeStale = time.Hour },
		"a tier that knows no end": func(c *client.CacheConfig[int]) { c.Tiers = tiers(newMapTier("near"), newMapTier("far")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := sale(time.Minute)
				change(&config)
				cache, db := newCache(t, standalone(t, client.Rule{Threshold: 1}), config)
				require.Zero(t, get(t, cache, "product:1"))
				synctest.Wait()
				db.write("product:1", 1)
				for range 600 {
					require.Zero(t, get(t, cache, "product:1"))
					time.Sleep(100 * time.Millisecond)
				}
				require.Equal(t, 1, db.loadsOf("product:1"), "no refresh can put the end off")
				require.Equal(t, 1, get(t, cache, "product:1"))
				time.Sleep(time.Second)
				get(t, cache, "product:1")
				loads := db.loadsOf("product:1")
				time.Sleep(time.Second)
				get(t, cache, "product:1")
				require.Equal(t, loads, db.loadsOf("product:1"), "a value with no end is kept")
			})
		})
	}
}

func TestAValueFromATierEndsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := newMapTier("shared")
		tier.values["product:1"] = 0
		cache, db := newCache(t, standalone(t), sale(time.Minute, tier))
		db.write("product:1", 1)
		require.Zero(t, get(t, cache, "product:1"))
		time.Sleep(time.Minute)
		require.Equal(t, 1, get(t, cache, "product:1"))
	})
}

func TestAnEndDoesNotLengthenTheTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := keepingAll()
		config.Expires = func(string, int) time.Time { return time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC) }
		cache, db := newCache(t, standalone(t), config)
		time.Sleep(time.Second)
		get(t, cache, "product:1")
		db.write("product:1", 1)
		require.Zero(t, get(t, cache, "product:1"))
		time.Sleep(time.Hour)
		require.Equal(t, 1, get(t, cache, "product:1"))
	})
}

func TestAValueLoadedPastItsEndCostsOneLoadARead(t *testing.T) {
	for _, list := range [][]client.Tier[int]{nil, tiers(newMapTier("shared"))} {
		cache, db := newCache(t, standalone(t), sale(-time.Second, list...))
		for reads := 1; reads <= 4; reads++ {
			get(t, cache, "product:1")
			require.Equal(t, reads, db.loadsOf("product:1"))
			require.Zero(t, cache.Stats().Cached)
		}
	}
}

func TestAReadAfterTheEndDoesNotShareALoadFromBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, db := newCache(t, standalone(t), sale(time.Second))
		release := db.holdNextLoad()
		go func() { _, _ = cache.Get(context.Background(), "product:1") }()
		time.Sleep(2 * time.Second)
		db.write("product:1", 1)
		time.AfterFunc(time.Second, release)
		require.Equal(t, 1, get(t, cache, "product:1"))
	})
}
