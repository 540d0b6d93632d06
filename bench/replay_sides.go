package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
)

// trackedEntryBytes is about what rueidis charges for an entry, as it caps bytes and not entries.
const trackedEntryBytes = valueBytes + 400

// side is one way of caching.
type side struct {
	name  string
	start func(clients int) []service
}

// service is one client of a fleet.
type service struct {
	redis rueidis.Client
	get   loader
	// invalidate follows each of its writes.
	invalidate func(ctx context.Context, key string) error
}

func (s service) load(ctx context.Context, key string) (string, error) {
	return s.redis.Do(ctx, s.redis.B().Get().Key(key).Build()).ToString()
}

func alike(name string, start func() service) side {
	return side{name, func(clients int) (fleet []service) {
		for range clients {
			fleet = append(fleet, start())
		}
		return fleet
	}}
}

func (r replay) noCache() side {
	return alike("no cache", func() service {
		s := service{redis: r.masters[0].Rueidis(0), invalidate: func(context.Context, string) error { return nil }}
		s.get = s.load
		return s
	})
}

// handedOff is no cache, with the floor of a miss.
func (r replay) handedOff() side {
	return alike("no cache, on a goroutine that its reader can leave", func() service {
		s := service{redis: r.masters[0].Rueidis(0)}
		s.get = handOff(r.bench, s.load)
		return s
	})
}

func (r replay) otter(ttl time.Duration) side {
	return alike(fmt.Sprintf("otter, TTL %v", ttl), func() service {
		s, cache := service{redis: r.masters[0].Rueidis(0)}, newOtter[string](cacheEntries, ttl)
		// Or its values would be freed in the midst of the next side's measurement.
		r.Cleanup(func() { cache.InvalidateAll(); cache.CleanUp(); cache.StopAllGoroutines() })
		load := otter.LoaderFunc[string, string](s.load)
		s.get = func(ctx context.Context, key string) (string, error) { return cache.Get(ctx, key, load) }
		s.invalidate = func(_ context.Context, key string) error { cache.Invalidate(key); return nil }
		return s
	})
}

func (r replay) tracking() side {
	return alike("rueidis tracking", func() service {
		c := r.masters[0].Rueidis(cacheEntries * trackedEntryBytes / len(r.masters))
		return service{
			redis: c,
			get: func(ctx context.Context, key string) (string, error) {
				return c.DoCache(ctx, c.B().Get().Key(key).Cache(), gainTTL).ToString()
			},
			invalidate: func(context.Context, string) error { return nil }, // Redis does it
		}
	})
}

func (r replay) hotkey(keep client.Keep) side {
	name, rules := "hotkey, KeepAll", []detector.Rule(nil)
	if keep == client.KeepHot {
		rules = []detector.Rule{r.hotRule}
		name = fmt.Sprintf("hotkey, KeepHot at %d in %v", cmp.Or(r.hotRule.Threshold, detector.DefaultThreshold), cmp.Or(r.hotRule.Window, detector.DefaultWindow))
	}
	return side{name, func(clients int) (fleet []service) {
		for _, sdk := range r.StartCluster(clusterSize, rules).Clients(clients) {
			s := service{redis: r.masters[0].Rueidis(0)}
			cache, err := client.NewCache(sdk, client.CacheConfig[string]{Load: s.load, Keep: keep, TTL: gainTTL, MaxEntries: cacheEntries})
			require.NoError(r, err)
			s.get, s.invalidate = cache.Get, func(ctx context.Context, key string) error { return cache.Invalidate(ctx, key) }
			fleet = append(fleet, s)
			r.Cleanup(func() { r.Settle(sdk) })
		}
		return fleet
	}}
}
