package e2e

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
)

var shopRules = nodetest.Rules("shop",
	detector.Rule{Prefix: "product:", Threshold: 1000, Window: 5 * time.Second, Hold: 10 * time.Second},
	detector.Rule{Prefix: "search:", Threshold: 1000, Window: 5 * time.Second, Mode: detector.ModeObserve},
)

// demand is how a key is read: at a rate, and at a wave on top of it.
type demand struct {
	key        string
	rate, wave float64 // reads a second, by the whole fleet
	period     time.Duration
}

var shopDemand = []demand{
	{"product:42", 3000, 9000, 110 * time.Second},
	{"product:1007", 2400, 900, 23 * time.Second},
	{"product:815", 900, 1300, 41 * time.Second},
	{"search:headphones", 700, 300, 13 * time.Second},
	{"product:2210", 500, 250, 31 * time.Second},
	{"home:banner", 350, 60, 17 * time.Second},
	{"product:96", 0, 500, 52 * time.Second},
	{"product:3391", 160, 20, 19 * time.Second},
	{"product:518", 125, 20, 11 * time.Second},
	{"user:7731", 55, 10, 29 * time.Second},
}

func (d demand) at(elapsed time.Duration) float64 {
	return d.rate + d.wave*math.Pow(math.Sin(math.Pi*float64(elapsed)/float64(d.period)), 4)
}

// runShop runs SDK clients that read through caches until the test ends.
func runShop(t *testing.T, s *site) {
	const fleet, step = 3, 20 * time.Millisecond
	var readers sync.WaitGroup
	for i := range fleet {
		c := s.client(fmt.Sprint("web-", i+1))
		cache, err := client.NewCache(c, client.CacheConfig[string]{Load: func(_ context.Context, key string) (string, error) { return key, nil }})
		require.NoError(t, err)

		readers.Go(func() {
			random, start, tick := rand.New(rand.NewPCG(1, uint64(i))), time.Now(), time.Tick(step)
			for last := start; t.Context().Err() == nil; <-tick {
				share := min(time.Since(last), time.Second).Seconds() / fleet // or a busy machine would fall ever further behind
				last = time.Now()
				for _, d := range shopDemand {
					for range int(d.at(time.Since(start))*share + random.Float64()) {
						_, _ = cache.Get(t.Context(), d.key)
					}
				}
				for range i + 1 {
					_, _ = cache.Get(t.Context(), fmt.Sprint("product:", 10_000+random.IntN(100_000)))
				}
			}
		})
	}
	t.Cleanup(readers.Wait)
}
