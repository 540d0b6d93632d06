package redistier_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// The last of these reads is queued for longer than a silent Redis is waited for.
func TestABurstAtAHealthyRedisReachesNoOrigin(t *testing.T) {
	t.Parallel()
	server, o, all := redistest.Start(t), newOrigin(), keys(50)
	require.NoError(t, start(t, server.Client(), o, setup{}).Warm(t.Context(), all))
	rdb := server.Client()
	i := start(t, rdb, o, setup{tier: redistier.Config{Timeout: 10 * time.Second}})
	i.get(all[0])
	var connection sync.Mutex
	rdb.AddHook(beforePipeline(func(redis.Cmder) error {
		connection.Lock()
		defer connection.Unlock()
		time.Sleep(50 * time.Millisecond)
		return nil
	}))
	var readers sync.WaitGroup
	for _, key := range all {
		readers.Go(func() { _, _ = i.Get(t.Context(), key) })
	}
	readers.Wait()
	require.Equal(t, len(all), o.loaded())
}

func TestASlowRedisIsUsedIfTheOriginIsSlower(t *testing.T) {
	t.Parallel()
	server, config := redistest.Start(t), shop
	fetch(t, newTier[int](t, server.Client()), "k", 1)
	rdb := server.Client()
	rdb.AddHook(beforePipeline(func(redis.Cmder) error { time.Sleep(250 * time.Millisecond); return nil }))
	config.Timeout = time.Second
	tier, err := redistier.New[int](rdb, config)
	require.NoError(t, err)
	origin := func(context.Context, []client.Request) []loaded {
		time.Sleep(time.Second)
		return []loaded{{}}
	}
	eventually(t, "Redis serves", func() bool {
		return tier.Fetch(t.Context(), []client.Request{{Key: "k"}}, origin)[0].Value == 1
	})
}
