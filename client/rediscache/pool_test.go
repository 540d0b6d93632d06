package rediscache_test

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/rediscache"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestTLSGetsHitsAndKeepsGoRedissOwnCacheFresh(t *testing.T) {
	server, ctx := redistest.StartTLS(t), t.Context()
	options := redis.Options{Addr: server.TLSAddr, TLSConfig: &tls.Config{RootCAs: server.Roots}}
	plain, other := redis.NewClient(&options), server.Client()
	defer plain.Close()
	other.Set(ctx, key, "old", 0)
	waitForHit(t, attach(t, connect(t), plain, products), plain, "old")

	options.ClientSideCacheConfig = &redis.ClientSideCacheConfig{MaxEntries: 100}
	caching := redis.NewClient(&options)
	defer caching.Close()
	front := attach(t, connect(t), caching, rediscache.Config{})
	eventually(t, "go-redis caches by itself", func() bool {
		before := front.Stats().Commands
		return caching.Get(ctx, key).Val() == "old" && front.Stats().Commands == before
	})
	other.Set(ctx, key, "new", 0)
	eventually(t, "it hears of the change", func() bool { return caching.Get(ctx, key).Val() == "new" })
}

func TestConnectionsThatANewClientDialsAheadGetHits(t *testing.T) {
	server, c := redistest.Start(t), connect(t)
	slowly, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), MinIdleConns: 3, PoolSize: 3, Dialer: func(_ context.Context, network, addr string) (net.Conn, error) {
		<-slowly.Done()
		return net.Dial(network, addr)
	}})
	defer rdb.Close()
	waitForHit(t, attach(t, c, rdb, products), rdb, "")
}

func TestAWriteThatWaitedBehindAHitRunsOnce(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	const writeTimeout = 500 * time.Millisecond
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), WriteTimeout: writeTimeout, ReadTimeout: time.Minute, PipelinePoolSize: -1})
	defer rdb.Close()
	waitForHit(t, attach(t, connect(t), rdb, products), rdb, "")
	server.Freeze()
	time.AfterFunc(writeTimeout*3/2, server.Thaw)
	pipe := rdb.Pipeline()
	first := pipe.Incr(ctx, "first")
	pipe.Get(ctx, key)
	second := pipe.Incr(ctx, "second")
	_, _ = pipe.Exec(ctx)
	require.Equal(t, []int64{1, 1}, []int64{first.Val(), second.Val()})
}

func TestAutoPipelinesSeeTheirOwnWrites(t *testing.T) {
	for _, duplex := range []bool{false, true} {
		rdb := redistest.Start(t).Client()
		attach(t, connect(t), rdb, products)
		auto, err := rdb.AutoPipelineWithOptions(&redis.AutoPipelineOptions{FullDuplex: duplex})
		require.NoError(t, err)
		var all sync.WaitGroup
		for worker := range 8 {
			all.Go(func() {
				for version := range 30 {
					auto.Set(t.Context(), keyOf(worker), version, 0)
					for range 15 {
						got, err := auto.Get(t.Context(), keyOf(worker)).Int()
						assert.NoError(t, err)
						assert.Equal(t, version, got)
					}
				}
			})
		}
		all.Wait()
	}
}

func TestAGetTakesNoConnectionUnlessItsStateMatters(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), PoolSize: 1, DB: 1})
	defer rdb.Close()
	front := attach(t, connect(t), rdb, products)
	skipsThePool := func(want string, wantErr error) {
		eventually(t, "a hit takes no connection", func() bool {
			before := rdb.PoolStats().Hits
			got, err := rdb.Get(ctx, key).Result()
			require.Equal(t, wantErr, err)
			require.Equal(t, want, got)
			return rdb.PoolStats().Hits == before
		})
	}
	skipsThePool("", redis.Nil)
	rdb.Set(ctx, key, "", 0)
	skipsThePool("", nil)
	rdb.Eval(ctx, "redis.call('set', ARGV[1], 'one')", nil, key)
	skipsThePool("one", nil)
	bytes, _ := rdb.Get(ctx, key).Bytes()
	clear(bytes)
	skipsThePool("one", nil)

	ended, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, rdb.Get(ended, key).Err(), context.Canceled)
	require.NoError(t, rdb.Watch(ctx, func(tx *redis.Tx) error {
		hits := front.Stats().Hits
		require.Equal(t, "one", tx.Get(ctx, key).Val())
		require.Equal(t, hits, front.Stats().Hits)
		return nil
	}, key))
	skipsThePool("one", nil)

	require.NoError(t, rdb.Do(ctx, "SELECT", 0).Err())
	require.Equal(t, redis.Nil, rdb.Get(ctx, key).Err())
}

func TestAShardThatHasLeftIsForgotten(t *testing.T) {
	server := redistest.Start(t)
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	front := attach(t, connect(t), ring, products)
	var shard weak.Pointer[redis.Client]
	ring.OnNewNode(func(node *redis.Client) { shard = weak.Make(node) })
	tracking := func() bool {
		var stacks strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return strings.Contains(stacks.String(), "keepTracking")
	}

	ring.SetAddrs(map[string]string{"only": server.Addr()})
	waitForHit(t, front, ring, "")
	require.True(t, tracking())
	ring.SetAddrs(nil)
	eventually(t, "its goroutine has ended", func() bool { return !tracking() })
	eventually(t, "it is collected", func() bool { runtime.GC(); return shard.Value() == nil })
}
