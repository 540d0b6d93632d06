package client_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func listed(t *testing.T, cluster *nodetest.Cluster, c *client.Client, key string) *pb.KeyCount {
	t.Helper()
	require.NoError(t, c.Flush(t.Context()))
	return explain(t, cluster.API(0), key).GetKey()
}

func TestAWriteCountsOnceHoweverOftenItIsSent(t *testing.T) {
	cluster := nodetest.Start(t, 3, nodetest.Rules(app, client.Rule{Window: time.Hour, WriteThreshold: 1}))
	c, tier := connect(t, cluster.Addrs()...), newMapTier("shared")
	cache, _ := newCache(t, c, keepingAll(tier))
	require.NoError(t, cache.Update(t.Context(), "product:1", func(context.Context) error { return nil }))
	require.EqualValues(t, 1, listed(t, cluster, c, "product:1").GetWrites())

	tier.breakFor("product:1")
	require.ErrorIs(t, cache.Invalidate(t.Context(), "product:1"), client.ErrUnconfirmed)
	tier.breakFor()
	eventually(t, "the retry is confirmed", func() bool { return c.Stats().Unconfirmed == 0 })
	require.EqualValues(t, 2, listed(t, cluster, c, "product:1").GetWrites())
}

func TestACacheReportsTheBytesOfEveryRead(t *testing.T) {
	const size, reads = 1 << 20, 100
	cluster := nodetest.Start(t, 1, nodetest.Rules(app, client.Rule{Window: time.Hour}, client.Rule{Key: "hot", Window: time.Hour, Threshold: 64}))
	value := strings.Repeat("x", size)
	for key, keep := range map[string]client.Keep{"loaded": client.KeepHot, "kept": client.KeepAll, "hot": client.KeepHot} {
		c := connect(t, cluster.Addrs()...)
		cache, err := client.NewCache(c, client.CacheConfig[string]{Prefix: key, Keep: keep, Load: func(context.Context, string) (string, error) { return value, nil }})
		require.NoError(t, err)
		for range reads {
			_, err := cache.Get(t.Context(), key)
			require.NoError(t, err)
			require.NoError(t, c.Flush(t.Context()))
		}
		count := listed(t, cluster, c, key)
		require.EqualValues(t, size, count.GetSize(), key)
		require.EqualValues(t, size*reads, count.GetBytes(), key)
	}
}

func TestTheAPISaysHowManyClientsHeldAValue(t *testing.T) {
	cluster := nodetest.Start(t, 3)
	holder, _ := newCache(t, connect(t, cluster.Addrs()...), keepingAll())
	other, _ := newCache(t, connect(t, cluster.Addrs()...), keepingAll())
	waitKept(t, other, "product:2")
	for _, request := range []*pb.InvalidateRequest{{App: app, Keys: []string{"product:1"}}, {App: app, Prefixes: []string{"product:1"}}} {
		waitKept(t, holder, "product:1")
		response, err := cluster.API(0).Invalidate(t.Context(), request)
		require.NoError(t, err)
		require.EqualValues(t, 1, response.GetHolders())
	}
}
