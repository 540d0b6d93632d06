package client_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
)

func BenchmarkRead(b *testing.B) {
	cluster := nodetest.Start(b, 1, nodetest.Rules(app, client.Rule{Key: "hot", Threshold: 1}, client.Rule{Threshold: 1 << 31, BytesThreshold: 1 << 50}))
	c, err := client.New(client.Config{App: app, Nodes: cluster.Addrs(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	defer c.Close()
	require.NoError(b, c.WaitReady(b.Context()))
	cache, err := client.NewCache(c, client.CacheConfig[int]{
		Keep: client.KeepAll, TTL: time.Hour, Load: func(context.Context, string) (int, error) { return 0, nil },
	})
	require.NoError(b, err)
	for _, key := range []string{"hot", "cold"} {
		c.Observe(key)
		require.NoError(b, c.Flush(b.Context()))
		b.Run("hit/"+key, func(b *testing.B) {
			for ctx := b.Context(); b.Loop(); {
				_, _ = cache.Get(ctx, key)
			}
		})
		b.Run("Observe/"+key, func(b *testing.B) {
			for b.Loop() {
				c.Observe(key)
			}
		})
	}
}
