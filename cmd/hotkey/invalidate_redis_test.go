package main

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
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
			products, c := newTieredCache(t, nodes.Addrs(), rdb, &row)
			invalidate := func(args ...string) (code int, output string) {
				return runInvalidate(t, append(args, "--nodes", nodes.Addrs()[0], "--app", "shop")...)
			}

			for _, args := range [][]string{
				{"product:42"}, {"--prefix=product:"}, {"product:42", "--redis", url, "--redis-namespace", "shpo"},
			} {
				awaitCached(t, products)
				want := row.Add(1)
				code, output := invalidate(args...)
				require.Zero(t, code, output)
				require.Equal(t, want, read(t, products, "product:42"), args)
			}

			for _, what := range []string{"product:42", "--prefix=product:"} {
				awaitCached(t, products)
				require.NoError(t, c.Close())
				require.NotZero(t, rdb.DBSize(t.Context()).Val())
				code, output := invalidate(what, "--redis", url, "--redis-namespace", "sho")
				require.Equal(t, exitFailed, code)
				require.Regexp(t, `(?s)held none of these under the namespace "sho".*no linked client has it.*--redis-namespace`, output)

				code, output = invalidate(what, "--redis", url, "--redis-namespace", "shop")
				require.Zero(t, code, output)
				require.Regexp(t, `^Deleted \d+ entr(y|ies) from Redis.\nInvalidated 1 `, output)
				require.Zero(t, rdb.DBSize(t.Context()).Val())
				products, c = newTieredCache(t, nodes.Addrs(), rdb, &row)
			}
		})
	}
}

func TestADeleteFromOneRedisVouchesForNoOther(t *testing.T) {
	t.Parallel()
	nodes, eu, us := nodetest.Start(t, 1), redistest.Start(t), redistest.Start(t)
	leaveEntry := func(server *redistest.Server) {
		products, c := newTieredCache(t, nodes.Addrs(), server.Client(), new(atomic.Int64))
		read(t, products, "product:42")
		require.NoError(t, c.Close())
	}
	refused := func(url string, stale *redistest.Server) {
		code, output := runInvalidate(t, "product:42", "--nodes", nodes.Addrs()[0], "--app", "shop", "--redis-namespace", "shop", "--redis", url)
		require.Equal(t, exitFailed, code, output)
		require.Contains(t, output, stale.Addr()+"/0")
	}
	leaveEntry(eu)
	refused("redis://"+eu.Addr()+"/3", eu)
	leaveEntry(us)
	refused("redis://"+eu.Addr(), us)
}

func TestInvalidateWithNoClientAddsToTheFilterBesideTheTier(t *testing.T) {
	t.Parallel()
	ctx, nodes, server := t.Context(), nodetest.Start(t, 1), redistest.Start(t)
	tier, err := redistier.New[int](server.Client(), redistier.Config{Namespace: "shop"})
	require.NoError(t, err)
	filter, err := redisbloom.New[int](server.Client(), redisbloom.Config{Name: "products", Capacity: 100, Timeout: patience})
	require.NoError(t, err)
	require.NoError(t, filter.Rebuild(ctx, func(context.Context, func(string)) error { return nil }))
	c, err := client.New(client.Config{App: "shop", Nodes: nodes.Addrs(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	products, err := client.NewCache(c, client.CacheConfig[int]{
		Tiers: []client.Tier[int]{filter, tier}, Load: func(context.Context, string) (int, error) { return 7, nil },
	})
	require.NoError(t, err)
	require.NoError(t, c.WaitReady(ctx))
	require.NoError(t, c.Flush(ctx))
	require.NoError(t, c.Close())
	_, err = products.Get(ctx, "new")
	require.ErrorIs(t, err, client.ErrNotFound)

	code, output := runInvalidate(t, "new", "--nodes", nodes.Addrs()[0], "--app", "shop", "--redis-namespace", "shop", "--redis", "redis://"+server.Addr())
	require.Zero(t, code, output)
	value, err := products.Get(ctx, "new")
	require.NoError(t, err)
	require.Equal(t, 7, value)
}

func newTieredCache(t *testing.T, nodes []string, rdb redis.UniversalClient, row *atomic.Int64) (*client.Cache[int64], *client.Client) {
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
	require.NoError(t, c.Flush(t.Context()))
	return cache, c
}

func read(t *testing.T, cache *client.Cache[int64], key string) int64 {
	value, err := cache.Get(t.Context(), key)
	require.NoError(t, err)
	return value
}

func awaitCached(t *testing.T, cache *client.Cache[int64]) {
	require.Eventually(t, func() bool { read(t, cache, "product:42"); return cache.Stats().Cached == 1 }, patience, poll)
}

func TestNoVariableWidensOrWeakensAnInvalidation(t *testing.T) {
	nodes, server := useCluster(t, 1), redistest.Start(t)
	var row atomic.Int64
	products, _ := newTieredCache(t, nodes.Addrs(), server.Client(), &row)
	read(t, products, "product:1")
	read(t, products, "product:2")
	require.NoError(t, server.Client().Set(t.Context(), "blog:hk:product:1", "", 0).Err())
	t.Setenv("HOTKEY_PREFIX", "product:")
	t.Setenv("HOTKEY_TIER_DELETED", "true")
	t.Setenv("HOTKEY_REDIS", "redis://"+server.Addr())
	t.Setenv("HOTKEY_REDIS_NAMESPACE", "blog")

	row.Store(1)
	require.Regexp(t, "^Invalidated 1 key of app shop.\n", succeeds(t, "invalidate", "product:1"))
	require.EqualValues(t, 1, read(t, products, "product:1"))
	require.Zero(t, read(t, products, "product:2"))
	require.Contains(t, fails(t, "invalidate"), "name the keys")
	require.Contains(t, succeeds(t, "invalidate", "product:1", "--redis-namespace", "blog"), "Deleted 1 entry")
}

func TestInvalidateReachesASecuredOrOldRedis(t *testing.T) {
	useCluster(t, 1, nodetest.Rules("shop"))
	dir, secured := t.TempDir(), freeport.Address(t)
	require.NoError(t, trial.Write(dir, nil, []string{"shop"}))
	at := func(name string) string { return filepath.Join(dir, name) }
	_, port, _ := net.SplitHostPort(secured)
	server := redistest.Start(t, "--rename-command", "HELLO", "", "--requirepass", "p@ss/word",
		"--user", "ops", "on", ">secret", "~shop:*", "+@read", "+@write", "+@scripting", "+@connection",
		"--tls-port", port, "--tls-cert-file", at(trial.NodeCert), "--tls-key-file", at(trial.NodeKey), "--tls-ca-cert-file", at(trial.CA))
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), Password: "p@ss/word"})
	defer rdb.Close()
	files := []string{"--redis-tls-ca", at(trial.CA), "--redis-tls-cert", at(trial.ClientCert), "--redis-tls-key", at(trial.ClientKey)}
	command := func(url string, more ...string) []string {
		return append([]string{"invalidate", "a", "--prefix", "b", "--redis-namespace", "shop", "--redis", url}, more...)
	}
	for _, args := range [][]string{
		command("redis://:p%40ss%2Fword@" + server.Addr()),
		command("redis://ops:secret@" + server.Addr()),
		command("rediss://ops:secret@"+secured, files...),
	} {
		require.NoError(t, rdb.MSet(t.Context(), "shop:hk:a", "", "shop:hk:b1", "").Err())
		require.Contains(t, succeeds(t, args...), "Deleted 2 entries")
	}
	require.Contains(t, fails(t, command("rediss://ops:secret@"+secured)...), "unknown authority")
	require.Contains(t, fails(t, command("redis://ops:secret@"+server.Addr(), files...)...), "rediss://")
}

func TestInvalidateSaysWhatIsWrongWithRedis(t *testing.T) {
	server := redistest.Start(t, "--requirepass", "right")
	for url, message := range map[string]string{
		server.Addr():                       "not a URL such as redis://",
		"redis://:secret%@" + server.Addr(): "percent-encode",
		"redis://" + server.Addr() + "/secret@" + server.Addr(): "percent-encode",
		"redis://" + server.Addr() + "?secret@" + server.Addr(): "percent-encode",
		"redis://" + server.Addr() + "#secret@" + server.Addr(): "percent-encode",
		"redis://:secret@" + server.Addr():                      "WRONGPASS",
		"redis://" + server.Addr():                              "NOAUTH",
		"http://:secret@" + server.Addr():                       "scheme",
		"redis://" + server.Addr() + "?to=1":                    "unexpected option",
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
