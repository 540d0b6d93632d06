package rediscache_test

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/testkit/history"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// service is a go-redis client behind a front of either kind.
type service struct {
	*redis.Client
	figures func() (hits, unconfirmed uint64)
}

// startFleet returns two services with rediscache, and two with a proxy.
func startFleet(t *testing.T, server *redistest.Server, nodes []string) (fleet []service) {
	for range 2 {
		rdb := server.Client()
		front := attach(t, connect(t, nodes...), rdb, products)
		fleet = append(fleet, service{rdb, func() (_, _ uint64) { return front.Stats().Hits, front.Stats().Unconfirmed }})

		proxy, err := redisproxy.Start(connect(t, nodes...), redisproxy.Config{
			Redis: []string{server.Addr()}, Listen: "127.0.0.1:0", Prefixes: products.Prefixes, MaxAge: products.MaxAge, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		proxied := redis.NewClient(&redis.Options{Addr: proxy.Addr()})
		t.Cleanup(func() { proxied.Close(); _ = proxy.Shutdown(context.Background()) })
		fleet = append(fleet, service{proxied, func() (_, _ uint64) { return proxy.Stats().Hits, proxy.Stats().Unconfirmed }})
	}
	return fleet
}

const keyCount = 20

func keyOf(n int) string { return fmt.Sprint("product:", n%keyCount) }

// readAll reads every key in one go, by MGET or in a pipeline, and returns their versions.
func (s service) readAll(t *testing.T, keys []string, mget bool) (versions [keyCount]int64) {
	if mget {
		values, err := s.MGet(t.Context(), keys...).Result()
		assert.NoError(t, err)
		for i, value := range values {
			text, _ := value.(string)
			versions[i], _ = strconv.ParseInt(text, 10, 64)
		}
		return versions
	}
	pipe := s.Pipeline()
	for _, key := range keys {
		pipe.Get(t.Context(), key)
	}
	reads, _ := pipe.Exec(t.Context())
	for i, read := range reads {
		var err error
		if versions[i], err = read.(*redis.StringCmd).Int64(); err != nil {
			assert.ErrorIs(t, err, redis.Nil)
		}
	}
	return versions
}

func TestNoReadInAMillionIsStale(t *testing.T) {
	const reads, readsForEachWrite = 1_000_000, 500
	server := redistest.Start(t)
	fleet := startFleet(t, server, startNodes(t, 3, 50).Addrs())
	var keys []string
	for n := range keyCount {
		keys = append(keys, keyOf(n))
	}
	var logs []*history.Log
	var all sync.WaitGroup
	var done atomic.Int64
	for i, s := range fleet {
		log := history.New(fmt.Sprint("front ", i))
		logs = append(logs, log)
		all.Go(func() {
			for round := 0; !t.Failed(); round++ {
				start := time.Now()
				for n, version := range s.readAll(t, keys, round%4 != 0) {
					log.Read(keys[n], version, start)
				}
				total := done.Add(keyCount)
				if total >= reads {
					return
				}
				if total%readsForEachWrite == 0 {
					_, before := s.figures()
					key := keyOf(int(total / readsForEachWrite))
					version, err := s.Incr(t.Context(), key).Result()
					returned := time.Now()
					assert.NoError(t, err)
					if _, after := s.figures(); after > before {
						err = client.ErrUnconfirmed
					}
					log.Invalidated(key, version, returned, err)
				}
			}
		})
	}
	all.Wait()
	report, hits := history.Check(logs), uint64(0)
	for _, s := range fleet {
		own, _ := s.figures()
		hits += own
	}
	t.Logf("%d reads, %d of them hits; %d writes, and %d more unconfirmed", report.Reads, hits, report.Strict, report.Unconfirmed)
	require.Empty(t, report.Stale)
	require.Greater(t, hits, report.Reads/2)
	require.Greater(t, report.Strict, reads/readsForEachWrite/2)
}

func TestWritersThatGoStraightToRedisAreSeenSoon(t *testing.T) {
	server := redistest.Start(t)
	fleet, writer := startFleet(t, server, startNodes(t, 1, 10).Addrs()), server.Client()
	var worst time.Duration
	for n := range 200 {
		s := fleet[n%len(fleet)]
		eventually(t, "the key is cached", func() bool {
			before, _ := s.figures()
			s.Get(t.Context(), key)
			after, _ := s.figures()
			return after > before
		})
		version := writer.Incr(t.Context(), key).Val()
		for written := time.Now(); ; {
			began := time.Since(written)
			if seen, _ := s.Get(t.Context(), key).Int64(); seen == version {
				break
			}
			worst = max(worst, began)
			require.Less(t, worst, history.Grace)
		}
	}
	t.Logf("the latest stale read began %v after its write", worst)
}

func TestWithTheWholeClusterDownNoCommandFails(t *testing.T) {
	server, nodes := redistest.Start(t), startNodes(t, 3, 10)
	fleet, ctx := startFleet(t, server, nodes.Addrs()), t.Context()
	for i := range 3 {
		nodes.Kill(i)
	}
	for _, s := range fleet {
		for n := range 100 {
			require.NoError(t, s.Set(ctx, keyOf(n), n, 0).Err())
			require.Equal(t, strconv.Itoa(n), s.Get(ctx, keyOf(n)).Val())
		}
		_, unconfirmed := s.figures()
		require.EqualValues(t, 100, unconfirmed)
	}
	eventually(t, "each finds and caches a hot key by itself", func() (all bool) {
		all = true
		for _, s := range fleet {
			require.NoError(t, s.Get(ctx, key).Err())
			hits, _ := s.figures()
			all = all && hits > 0
		}
		return all
	})
}
