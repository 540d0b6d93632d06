package bloom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/client/internal/sieve/sievetest"
	"github.com/hotkey/hotkey/node/nodetest"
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

func TestALinkedFilterLearnsOfAnotherWritersRow(t *testing.T) {
	nodes := nodetest.Start(t, 1)
	connect := func() *client.Client {
		c, err := client.New(client.Config{App: "shop", Nodes: nodes.Addrs()})
		require.NoError(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	reader, writer, filter := connect(), connect(), open(t, 1000)
	_, err := client.NewCache(reader, client.CacheConfig[string]{
		Tiers: []client.Tier[string]{filter},
		Load:  func(_ context.Context, key string) (string, error) { return key, nil },
	})
	require.NoError(t, err)
	require.NoError(t, errors.Join(reader.WaitReady(t.Context()), writer.WaitReady(t.Context())))
	require.NoError(t, filter.Rebuild(t.Context(), sievetest.Source()))
	require.Eventually(t, func() bool { // the node hears of a new cache in the background
		return writer.Invalidate(t.Context(), "first") == nil && len(sievetest.Passing(t, filter, "first")) == 1
	}, time.Minute, time.Millisecond)
	require.NoError(t, writer.Invalidate(t.Context(), "new"))
	require.Equal(t, []string{"new"}, sievetest.Passing(t, filter, "new", "absent"))
}
