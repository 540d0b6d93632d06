package redisbloom_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisbloom"
)

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var table sync.Map // stands for the database

	filter, err := redisbloom.New[string](
		redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")}),
		redisbloom.Config{Name: "products", Capacity: 1_000_000},
	)
	check(err)
	go filter.Maintain(ctx, func(_ context.Context, add func(key string)) error {
		for key := range table.Range {
			add(key.(string))
		}
		return nil
	})

	c, err := client.New(client.Config{App: "shop", Standalone: true})
	check(err)
	defer c.Close()
	products, err := client.NewCache(c, client.CacheConfig[string]{
		Prefix: "product:",
		Tiers:  []client.Tier[string]{filter},
		Load: func(_ context.Context, key string) (string, error) {
			if name, found := table.Load(key); found {
				return name.(string), nil
			}
			return "", client.ErrNotFound
		},
	})
	check(err)

	// Update adds the key to the filter, for every process.
	check(products.Update(ctx, "product:42", func(context.Context) error {
		table.Store("product:42", "teapot")
		return nil
	}))
	fmt.Println(products.Get(ctx, "product:42"))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
