package redistier_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestAPrefixReachesRedisWhoeverWrites(t *testing.T) {
	nodes, o := nodetest.Start(t, 1).Addrs(), newOrigin()
	reader := start(t, redistest.Start(t).Client(), o, setup{nodes: nodes})
	writer, err := client.New(client.Config{App: "shop", Nodes: nodes, Logger: quiet})
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, writer.WaitReady(t.Context()))
	require.NoError(t, reader.Warm(t.Context(), []string{"list:7:a", "list:8:a"}))
	o.raise("list:8:a")

	version := o.raise("list:7:a")
	require.NoError(t, writer.InvalidatePrefix(t.Context(), "list:7:"))
	require.Equal(t, version, reader.get("list:7:a"))

	version = o.raise("list:7:a")
	require.NoError(t, reader.InvalidatePrefix(t.Context(), "list:7:"))
	require.Equal(t, version, reader.get("list:7:a"))
	require.Zero(t, reader.get("list:8:a"), "Redis keeps the other list")
}

func TestAPrefixDoesNotGoOnFromAnotherCallsScan(t *testing.T) {
	rdb := redistest.Start(t).Client()
	var starts atomic.Int64
	ctx, timeIsUp := context.WithCancel(t.Context())
	defer timeIsUp()
	rdb.AddHook(scanHook{func(redis.Cmder) error { return nil }, func(cursor uint64) {
		if cursor == 0 {
			starts.Add(1)
		} else {
			timeIsUp()
		}
	}})
	i := start(t, rdb, newOrigin(), setup{})
	require.NoError(t, i.Warm(t.Context(), keys(2000)))
	require.ErrorContains(t, i.tier.Clear(ctx, "product:"), "still clearing")
	require.NoError(t, i.InvalidatePrefix(t.Context(), "product:"))
	require.EqualValues(t, 2, starts.Load())
}
