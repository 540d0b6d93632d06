package main

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func runInvalidate(t *testing.T, args ...string) (code int, output string) {
	var text strings.Builder
	code = run(t.Context(), append([]string{"invalidate"}, args...), console{out: &text, err: &text})
	return code, text.String()
}

func TestInvalidateThroughRedis(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (rdb redis.UniversalClient, url string){
		"standalone": func(t *testing.T) (redis.UniversalClient, string) {
			server := redistest.Start(t)
			return server.Client(), "redis://" + server.Addr()
		},
		"sentinel": func(t *testing.T) (redis.UniversalClient, string) {
			group := redistest.StartSentinel(t)
			code, output := runInvalidate(t, "k", "--redis", "redis://"+group.Sentinel.Addr(), "--redis-namespace", "shop")
			require.Equal(t, exitFailed, code)
			require.Contains(t, output, "is a sentinel; add ?master_name=")
			return group.Client(), "redis://" + group.Sentinel.Addr() + "?master_name=" + redistest.MasterName
		},
		"cluster": func(t *testing.T) (redis.UniversalClient, string) {
			cluster := redistest.StartCluster(t)
			return cluster.Client(), "redis://" + cluster.Addrs()[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb, url := start(t)
			nodes := nodetest.Start(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 1}))
			var row atomic.Int64
			products := newTieredCache(t, nodes.Addrs(), rdb, &row)
			read := func() int64 {
				value, err := products.Get(t.Context(), "product:42")
				require.NoError(t, err)
				return value
			}
			cluster := []string{"--nodes", nodes.Addrs()[0], "--app", "shop"}

			for _, what := range []string{"product:42", "--prefix=product:"} {
				require.Eventually(t, func() bool { read(); return products.Stats().Cached == 1 }, time.Minute, time.Millisecond)
				want := row.Add(1)
				code, output := runInvalidate(t, append(cluster, what)...)
				require.Equal(t, exitFailed, code)
				require.Contains(t, output, "--redis")
				require.Equal(t, want-1, read())

				code, output = runInvalidate(t, append(cluster, what, "--redis", url, "--redis-namespace", "shop")...)
				require.Zero(t, code, output)
				require.Regexp(t, `^Deleted \d entr(y|ies) from Redis.\nInvalidated 1 `, output)
				require.Zero(t, rdb.DBSize(t.Context()).Val())
				require.Equal(t, want, read())
			}
			_, output := runInvalidate(t, append(cluster, "product:42", "--redis", url, "--redis-namespace", "shpo")...)
			require.Contains(t, output, `Redis held none of these under the namespace "shpo"`)
		})
	}
}

func newTieredCache(t *testing.T, nodes []string, rdb redis.UniversalClient, row *atomic.Int64) *client.Cache[int64] {
	c, err := client.New(client.Config{App: "shop", Nodes: nodes, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	tier, err := redistier.New[int64](rdb, redistier.Config{Namespace: "shop", Timeout: time.Minute, Split: func(client.Request) bool { return true }})
	require.NoError(t, err)
	cache, err := client.NewCache(c, client.CacheConfig[int64]{
		Prefix: "product:", FillOnRead: true, Tiers: []client.Tier[int64]{tier},
		Load: func(context.Context, string) (int64, error) { return row.Load(), nil },
	})
	require.NoError(t, err)
	require.NoError(t, c.WaitReady(t.Context()))
	return cache
}

func TestInvalidateSaysWhatIsWrongWithRedis(t *testing.T) {
	server := redistest.Start(t, "--requirepass", "right")
	for url, message := range map[string]string{
		server.Addr():                        "not a URL such as redis://",
		"redis://:secret%@" + server.Addr():  "percent-encode",
		"redis://:secret@" + server.Addr():   "WRONGPASS",
		"redis://" + server.Addr():           "NOAUTH",
		"http://:secret@" + server.Addr():    "scheme",
		"redis://" + server.Addr() + "?to=1": "unexpected option",
	} {
		code, output := runInvalidate(t, "k", "--redis", url, "--redis-namespace", "shop")
		require.Equal(t, exitFailed, code)
		require.Contains(t, output, message)
		require.NotContains(t, output, "secret")
	}
	code, output := runInvalidate(t, "k", "--redis", "redis://"+server.Addr())
	require.Equal(t, exitUsage, code)
	require.Contains(t, output, "--redis-namespace")
}
