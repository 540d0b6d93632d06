package bloom_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/client/internal/sieve/sievetest"
)

func Example() {
	ctx := context.Background()
	countries := map[string]string{"country:fr": "France", "country:jp": "Japan"}

	filter, err := bloom.New[string](bloom.Config{Capacity: 300})
	if err != nil {
		log.Fatal(err)
	}
	err = filter.Rebuild(ctx, func(_ context.Context, add func(key string)) error {
		for key := range countries {
			add(key)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	c, err := client.New(client.Config{App: "shop", Standalone: true})
	if err != nil {
		log.Fatal(err)
	}
	cache, err := client.NewCache(c, client.CacheConfig[string]{
		Prefix: "country:",
		Tiers:  []client.Tier[string]{filter},
		Load: func(_ context.Context, key string) (string, error) {
			fmt.Println("loading", key)
			if name, found := countries[key]; found {
				return name, nil
			}
			return "", client.ErrNotFound
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	name, _ := cache.Get(ctx, "country:jp")
	fmt.Println(name)
	_, err = cache.Get(ctx, "country:xx")
	fmt.Println(err)
	// Output:
	// loading country:jp
	// Japan
	// hotkey: not found
}

func open(t *testing.T, capacity int) sievetest.Filter {
	filter, err := bloom.New[string](bloom.Config{Capacity: capacity})
	require.NoError(t, err)
	return filter
}

func TestContract(t *testing.T) {
	sievetest.Contract(t, func(t *testing.T) sievetest.Filter { return open(t, 1000) })
}

func TestAccuracy(t *testing.T) { sievetest.Accuracy(t, open(t, 1_000_000), 1_000_000) }

func TestBadConfig(t *testing.T) {
	for config, want := range map[bloom.Config]string{
		{}:                                  "set Capacity",
		{Capacity: math.MaxInt}:             "128 MiB",
		{Capacity: 1, FalsePositiveRate: 1}: "0.01 means 1%",
		{Capacity: 1, FalsePositiveRate: math.NaN()}: "NaN",
	} {
		_, err := bloom.New[string](config)
		require.ErrorContains(t, err, want)
	}
}
