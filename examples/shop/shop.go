package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/detector"
)

// maxProducts is how many products the Bloom filter makes room for.
const maxProducts = 100_000

// standaloneRules say the same as rules.yaml does for a cluster.
var standaloneRules = []client.Rule{
	{Prefix: productPrefix, Threshold: 20},
	{Prefix: "addr:", Threshold: 5, Limit: detector.Limit{Count: 30, Per: time.Minute, Burst: 5}},
}

type config struct {
	db, redis string
	nodes     []string
	ttl       time.Duration
}

type shop struct {
	store    store
	hotkey   *client.Client
	products *client.Cache[product]
	closers  []func() error
}

func openShop(ctx context.Context, config config) (*shop, error) {
	s := &shop{}
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *shop) open(ctx context.Context, config config) (err error) {
	if s.store, err = openStore(ctx, config.db); err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	s.closers = append(s.closers, s.store.db.Close)

	hotkey := client.Config{App: "shop", Nodes: config.nodes}
	if len(config.nodes) == 0 {
		hotkey.Standalone, hotkey.Rules = true, standaloneRules
	}
	var tiers []client.Tier[product]
	switch {
	case config.redis != "":
		tiers, err = s.redisTiers(ctx, config.redis)
	case hotkey.Standalone:
		tiers, err = s.localTiers(ctx)
	}
	if err != nil {
		return err
	}

	if s.hotkey, err = client.New(hotkey); err != nil {
		return err
	}
	s.closers = append(s.closers, s.hotkey.Close)
	s.products, err = client.NewCache(s.hotkey, client.CacheConfig[product]{Prefix: productPrefix, LoadMany: s.store.load, Tiers: tiers, TTL: config.ttl})
	return err
}

// localTiers suits a shop of one process only: its filter would hide the
// products that another process adds.
func (s *shop) localTiers(ctx context.Context) ([]client.Tier[product], error) {
	filter, err := bloom.New[product](bloom.Config{Capacity: maxProducts})
	if err != nil {
		return nil, err
	}
	return []client.Tier[product]{filter}, filter.Rebuild(ctx, s.store.keys)
}

// redisTiers puts the filter first, so that ids that do not exist leave nothing in Redis.
func (s *shop) redisTiers(ctx context.Context, url string) ([]client.Tier[product], error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, fmt.Errorf("--redis: %w", err)
	}
	rdb := redis.NewClient(options)
	s.closers = append(s.closers, rdb.Close)
	shared, err := redistier.New[product](rdb, redistier.Config{Namespace: "shop"})
	if err != nil {
		return nil, err
	}
	filter, err := redisbloom.New[product](rdb, redisbloom.Config{Name: "shop-products", Capacity: maxProducts})
	if err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancel(ctx)
	var maintaining sync.WaitGroup
	maintaining.Go(func() { filter.Maintain(ctx, s.store.keys) })
	s.closers = append(s.closers, func() error {
		stop()
		maintaining.Wait()
		return nil
	})
	return []client.Tier[product]{filter, shared}, nil
}

// close goes backwards, because the client's last invalidations still need Redis.
func (s *shop) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
