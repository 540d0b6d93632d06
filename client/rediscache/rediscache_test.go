package rediscache_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/auth"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/rediscache"
	"github.com/hotkey/hotkey/client/redishook"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const key = "product:1"

// products leaves invalidation as the only way for a change to show.
var products = rediscache.Config{Prefixes: []string{"product:"}, MaxAge: time.Hour}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(time.Millisecond); !condition(); <-tick {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

func startNodes(t *testing.T, size int, threshold uint32) *nodetest.Cluster {
	return nodetest.Start(t, size, nodetest.Rules("shop", detector.Rule{Threshold: threshold, Window: time.Minute}))
}

// connect returns a client of those nodes, or a standalone one whose keys turn hot at ten reads.
func connect(t testing.TB, nodes ...string) *client.Client {
	config := client.Config{App: "shop", Nodes: nodes, Logger: slog.New(slog.DiscardHandler)}
	if len(nodes) == 0 {
		config.Standalone, config.Rules = true, []detector.Rule{{Threshold: 10}}
	}
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.WaitReady(t.Context()))
	return c
}

func attach(t testing.TB, c *client.Client, rdb redis.UniversalClient, config rediscache.Config) *rediscache.Front {
	front, err := rediscache.Attach(c, rdb, config)
	require.NoError(t, err)
	t.Cleanup(front.Close)
	return front
}

// waitForHit reads until a value comes from memory.
func waitForHit(t *testing.T, front *rediscache.Front, rdb redis.Cmdable, want string) {
	t.Helper()
	eventually(t, want+" is a hit", func() bool {
		hits := front.Stats().Hits
		return rdb.Get(t.Context(), key).Val() == want && front.Stats().Hits > hits
	})
}

func TestEachKindOfClient(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (rdb, other redis.UniversalClient, upset func()){
		"plain": func(t *testing.T) (_, _ redis.UniversalClient, restart func()) {
			server := redistest.Start(t)
			return server.Client(), server.Client(), func() { server.Kill(); server.Restart() }
		},
		"RESP2 on another database": func(t *testing.T) (_, _ redis.UniversalClient, restart func()) {
			server := redistest.Start(t)
			options := &redis.Options{Addr: server.Addr(), Protocol: 2, DB: 3}
			return redis.NewClient(options), redis.NewClient(options), func() { server.Kill(); server.Restart() }
		},
		"failover": func(t *testing.T) (_, _ redis.UniversalClient, failover func()) {
			group := redistest.StartSentinel(t)
			return group.Client(), group.Client(), group.Failover
		},
		"cluster": func(t *testing.T) (_, _ redis.UniversalClient, reshard func()) {
			cluster := redistest.StartCluster(t)
			return cluster.Client(), cluster.Client(), func() {
				to := cluster.Masters[0]
				if to == cluster.Owner(cluster.Slot(key)) {
					to = cluster.Masters[1]
				}
				cluster.Move(cluster.Slot(key), to)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb, other, upset := start(t)
			defer rdb.Close()
			defer other.Close()
			ctx := t.Context()
			require.NoError(t, rdb.Set(ctx, key, "first", 0).Err(), "it has a connection from before")
			front := attach(t, connect(t), rdb, products)
			waitForHit(t, front, rdb, "first")

			require.NoError(t, rdb.Set(ctx, key, "own", 0).Err())
			require.Equal(t, "own", rdb.Get(ctx, key).Val())
			waitForHit(t, front, rdb, "own")
			require.NoError(t, rdb.Watch(ctx, func(tx *redis.Tx) error {
				_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Del(ctx, key).Err() })
				return err
			}, key))
			require.ErrorIs(t, rdb.Get(ctx, key).Err(), redis.Nil)

			upset()
			eventually(t, "another client writes", func() bool { return other.Set(ctx, key, "theirs", 0).Err() == nil })
			waitForHit(t, front, rdb, "theirs")

			front.Close()
			require.NoError(t, other.Set(ctx, key, "last", 0).Err())
			require.Equal(t, "last", rdb.Get(ctx, key).Val())
		})
	}
}

func TestPipelinesSubscriptionsAndTimeoutsWorkAsBefore(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), ContextTimeoutEnabled: true})
	defer rdb.Close()
	front := attach(t, connect(t), rdb, products)
	rdb.Set(ctx, key, "v", 0)
	waitForHit(t, front, rdb, "v")

	pipe := rdb.Pipeline()
	var reads []*redis.StringCmd
	for range 1000 {
		reads = append(reads, pipe.Get(ctx, key))
		pipe.Incr(ctx, "sold")
	}
	pipe.Append(ctx, key, "2")
	last := pipe.Get(ctx, key)
	_, err := pipe.Exec(ctx)
	require.NoError(t, err)
	for _, read := range reads {
		require.Equal(t, "v", read.Val())
	}
	require.Equal(t, "v2", last.Val())

	subscription := rdb.Subscribe(ctx, "news")
	defer subscription.Close()
	messages := subscription.Channel()
	eventually(t, "it has subscribed", func() bool { return rdb.Publish(ctx, "news", "sale").Val() == 1 })
	require.Equal(t, "sale", (<-messages).Payload)

	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	require.Error(t, rdb.BLPop(brief, 0, "queue").Err())
	waitForHit(t, front, rdb, "v2")
}

func TestAPoolStillFindsItsClosedConnections(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	sockets := make(chan net.Conn, 10)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), MaxRetries: -1, Dialer: func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		sockets <- conn
		return conn, err
	}})
	defer rdb.Close()
	attach(t, connect(t), rdb, rediscache.Config{})
	require.NoError(t, server.Client().Do(ctx, "CLIENT", "KILL", "ID", rdb.ClientID(ctx).Val()).Err())
	socket := <-sockets
	require.NoError(t, socket.SetReadDeadline(time.Time{}))
	_, err := socket.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, rdb.Ping(ctx).Err())
}

type streamed struct{}

func (streamed) Subscribe(auth.CredentialsListener) (auth.Credentials, auth.UnsubscribeFunc, error) {
	return auth.NewBasicCredentials("default", "secret"), func() error { return nil }, nil
}

func TestTrackingUsesTheClientsCredentials(t *testing.T) {
	server := redistest.Start(t)
	require.NoError(t, server.Client().MSet(t.Context(), key, "v").Err())
	require.NoError(t, server.Client().ConfigSet(t.Context(), "requirepass", "secret").Err())
	for _, options := range []*redis.Options{
		{Password: "secret"}, {StreamingCredentialsProvider: streamed{}},
		{CredentialsProvider: func() (string, string) { return "default", "secret" }},
		{CredentialsProviderContext: func(context.Context) (string, string, error) { return "", "secret", nil }},
	} {
		options.Addr = server.Addr()
		rdb := redis.NewClient(options)
		waitForHit(t, attach(t, connect(t), rdb, products), rdb, "v")
		rdb.Close()
	}
}

func TestAReadIsCountedOnce(t *testing.T) {
	nodes, server, ctx := startNodes(t, 1, 1000), redistest.Start(t), t.Context()
	for name, hooks := range map[string]struct{ attach, hook bool }{"front": {true, false}, "hook": {false, true}, "both": {true, true}} {
		c, rdb := connect(t, nodes.Addrs()...), server.Client()
		if hooks.hook {
			rdb.AddHook(redishook.New(c))
		}
		if hooks.attach {
			attach(t, c, rdb, products)
		}
		cache, err := client.NewCache(c, client.CacheConfig[string]{
			Prefix: "product:",
			Load: func(ctx context.Context, key string) (string, error) {
				return "v", errors.Join(rdb.Exists(ctx, key).Err(), rdb.Exists(ctx, "price:"+name).Err())
			},
			LoadMany: func(ctx context.Context, keys []string) (map[string]string, error) {
				return nil, rdb.MGet(ctx, keys...).Err()
			},
		})
		require.NoError(t, err)
		key := "product:" + name
		rdb.Get(ctx, key)
		_, err = cache.Get(ctx, key)
		require.NoError(t, err)
		_, err = cache.GetMany(ctx, []string{key, "product:other"})
		require.NoError(t, err)
		require.NoError(t, c.Flush(ctx))
		for key, want := range map[string]uint64{key: 3, "price:" + name: 1} {
			explained, err := nodes.API(0).Explain(ctx, &pb.ExplainRequest{App: "shop", Key: key})
			require.NoError(t, err)
			require.Equal(t, want, explained.GetKey().GetCount(), key)
		}
	}
}

func TestACacheLoadsFromRedisItself(t *testing.T) {
	server, ctx, c := redistest.Start(t), t.Context(), connect(t)
	rdb, other := server.Client(), server.Client()
	front := attach(t, c, rdb, products)
	rdb.Set(ctx, key, "v", 0)
	waitForHit(t, front, rdb, "v")
	require.NoError(t, other.Do(ctx, "SWAPDB", 0, 1).Err()) // which the front cannot know of
	cache, err := client.NewCache(c, client.CacheConfig[string]{Prefix: "product:", Load: func(ctx context.Context, key string) (string, error) {
		return rdb.Get(ctx, key).Result()
	}})
	require.NoError(t, err)
	_, err = cache.Get(ctx, key)
	require.ErrorIs(t, err, redis.Nil)
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:1"})
	defer rdb.Close()
	_, err := rediscache.Attach(connect(t), rdb, rediscache.Config{MaxAge: -1})
	require.ErrorContains(t, err, "MaxAge is negative")
	_, err = rediscache.Attach(connect(t), struct{ redis.UniversalClient }{rdb}, products)
	require.ErrorContains(t, err, "give the go-redis client itself")
	attach(t, connect(t), rdb, products) // a Redis that is down is no reason
}

func BenchmarkHit(b *testing.B) {
	rdb, ctx := redistest.Start(b).Client(), b.Context()
	front := attach(b, connect(b), rdb, products)
	rdb.Set(ctx, key, make([]byte, 100), 0)
	for front.Stats().Hits == 0 {
		rdb.Get(ctx, key)
	}
	b.ReportAllocs()
	for b.Loop() {
		rdb.Get(ctx, key)
	}
}
