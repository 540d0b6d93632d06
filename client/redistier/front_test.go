package redistier_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/rediscache"
	"github.com/hotkey/hotkey/client/redishook"
	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A front's invalidation counts as a write too.
func TestAHitIsNoWriteToWhatStandsBeforeRedis(t *testing.T) {
	t.Parallel()
	prefixes := []string{"shop:"}
	for name, test := range map[string]struct {
		connect func(*testing.T, *client.Client, *redistest.Server) *redis.Client
		reads   uint64
	}{
		"the hook": {connect: func(_ *testing.T, c *client.Client, server *redistest.Server) *redis.Client {
			rdb := server.Client()
			rdb.AddHook(redishook.New(c))
			return rdb
		}},
		"Attach": {connect: func(t *testing.T, c *client.Client, server *redistest.Server) *redis.Client {
			rdb := server.Client()
			front, err := rediscache.Attach(c, rdb, rediscache.Config{Prefixes: prefixes})
			require.NoError(t, err)
			t.Cleanup(front.Close)
			return rdb
		}},
		"the proxy": {reads: 20, connect: func(t *testing.T, c *client.Client, server *redistest.Server) *redis.Client {
			proxy, err := redisproxy.Start(c, redisproxy.Config{Listen: "127.0.0.1:0", Redis: []string{server.Addr()}, Prefixes: prefixes, Logger: quiet})
			require.NoError(t, err)
			t.Cleanup(func() { _ = proxy.Shutdown(t.Context()) })
			rdb := redis.NewClient(&redis.Options{Addr: proxy.Addr(), ReadTimeout: patience})
			t.Cleanup(func() { _ = rdb.Close() })
			return rdb
		}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, server := t.Context(), redistest.Start(t)
			cluster := nodetest.Start(t, 1, nodetest.Rules("shop", client.Rule{Threshold: 5, WriteThreshold: 1, Window: time.Hour}))
			c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs(), Logger: quiet})
			require.NoError(t, err)
			t.Cleanup(func() { _ = c.Close() })
			require.NoError(t, c.WaitReady(ctx))

			fetch(t, newTier[int](t, server.Client()), "k", 1)
			tier := newTier[int](t, test.connect(t, c, server))
			for range 20 {
				require.Equal(t, 1, fetch(t, tier, "k", 2))
			}
			require.NoError(t, c.Flush(ctx))
			var reads, writes uint64
			for _, by := range []pb.Measure{pb.Measure_MEASURE_READS, pb.Measure_MEASURE_WRITES} {
				list, err := cluster.API(0).ListHotKeys(ctx, &pb.ListHotKeysRequest{App: "shop", By: by})
				require.NoError(t, err)
				for _, key := range list.GetKeys() {
					if key.GetKey() == "shop:hk:k" {
						reads, writes = key.GetCount(), key.GetWrites()
					}
				}
			}
			require.Zero(t, writes)
			require.Equal(t, test.reads, reads)
		})
	}
}
