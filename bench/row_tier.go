package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
)

// product is a small row, of about 150 bytes as JSON.
type product struct {
	Key, Name, Description string
	Cents, Stock           int
}

func loadProduct(_ context.Context, key string) (product, error) {
	return product{key, "Green tea, loose", "Picked in spring and steamed, in a tin of 100 grams.", 1250, 17}, nil
}

// storedProducts is some products in Redis twice: in a tier, and as plain JSON under their keys.
type storedProducts struct {
	server *rig.Redis
	rdb    *redis.Client
	tier   *redistier.Tier[product]
	cache  *client.Cache[product]
}

func storeProducts(b *bench, sdk *client.Client, names []string) (s storedProducts) {
	s.server = b.StartRedis()
	s.rdb = redis.NewClient(&redis.Options{Addr: s.server.Addr})
	b.Cleanup(func() { _ = s.rdb.Close() })
	var err error
	s.tier, err = redistier.New[product](s.rdb, redistier.Config{Namespace: "shop", TTL: longTTL, Timeout: size(b, 0, time.Minute)})
	require.NoError(b, err)
	s.cache, err = client.NewCache(sdk, client.CacheConfig[product]{Load: loadProduct, Tiers: []client.Tier[product]{s.tier}})
	require.NoError(b, err)
	require.NoError(b, s.cache.Warm(b.Context(), names))
	pipe := s.rdb.Pipeline()
	for _, key := range names {
		row, _ := loadProduct(b.Context(), key)
		data, _ := json.Marshal(row)
		pipe.Set(b.Context(), key, data, longTTL)
	}
	_, err = pipe.Exec(b.Context())
	require.NoError(b, err)
	return s
}

func decodeProduct(reply *redis.StringCmd) (row product, err error) {
	data, err := reply.Bytes()
	if err == nil {
		err = json.Unmarshal(data, &row)
	}
	return row, err
}

func tierRow(b *bench) {
	names, ctx := keys.InOrder(0, size(b, 8000, 160)).All(), b.Context()
	sdks := b.StartCluster(clusterSize, coldRule).Clients(2)
	stored := storeProducts(b, sdks[0], names)
	type costs struct{ wall, redis report.Series }
	turn := func(c *costs, readers int, get func(context.Context, string) (product, error)) {
		var running errgroup.Group
		start := time.Now()
		cpu := stored.server.CPUDuring(func() {
			for first := range readers {
				running.Go(func() error {
					for i := first; i < len(names); i += readers {
						if row, err := get(ctx, names[i]); row.Key != names[i] {
							return errors.Join(fmt.Errorf("a read of %s gave %q", names[i], row.Key), err)
						}
					}
					return nil
				})
			}
			require.NoError(b, running.Wait())
		})
		each := time.Duration(len(names))
		c.wall.AddTime(time.Since(start)/each, time.Microsecond)
		c.redis.AddTime(cpu/each, time.Microsecond)
	}
	direct := func(ctx context.Context, key string) (product, error) { return decodeProduct(stored.rdb.Get(ctx, key)) }
	// This pays for the hand-off to a load's goroutine, and for nothing of the tier's.
	tierless, err := client.NewCache(sdks[1], client.CacheConfig[product]{Load: direct})
	require.NoError(b, err)
	for _, readers := range []int{1, requestsAtOnce} {
		var ours, theirs, floor costs
		b.interleave(
			func(int) { b.Profile(func() { turn(&ours, readers, stored.cache.Get) }) },
			func(int) { turn(&theirs, readers, direct) },
			func(int) { turn(&floor, readers, tierless.Get) },
		)
		require.EqualValues(b, len(names), stored.cache.Stats().Loads, "only warming loads")
		require.Zero(b, tierless.Stats().Hits, "hits in memory")
		line := func(work string, ours, theirs report.Series, target report.Target) report.Line {
			return report.Line{Work: work, Unit: "µs", Ours: ours.Median(), Peer: "a go-redis `GET` and decode", Theirs: theirs.Median(), Target: target}
		}
		b.Compare(
			line(fmt.Sprintf("A hit in the Redis tier, %d at a time", readers), ours.wall, theirs.wall, report.AtMostTimes(1.25)),
			line("the same, Redis's CPU", ours.redis, theirs.redis, report.AtMostTimes(1.25)),
			line("floor: that `GET` as the loader of a cache with no tier", floor.wall, theirs.wall, report.Target{}),
		)
	}
}
