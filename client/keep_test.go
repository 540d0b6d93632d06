package client_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestKeepAllKeepsEveryKeyThatItsRuleAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Prefix: "stock", Mode: client.ModeObserve}, client.Rule{Prefix: "session", Mode: client.ModeIgnore})
		cache, o := newCache(t, c, client.CacheConfig[int]{Keep: client.KeepAll, TTL: 10 * time.Second})
		for range 3 {
			_, err := cache.GetMany(t.Context(), []string{"product", "stock", "session"})
			require.NoError(t, err)
		}
		require.Equal(t, []int{1, 3, 3}, []int{o.loadsOf("product"), o.loadsOf("stock"), o.loadsOf("session")})

		o.write("product", 1)
		require.NoError(t, cache.Invalidate(t.Context(), "product"))
		require.Equal(t, 1, get(t, cache, "product"))
		time.Sleep(8999 * time.Millisecond)
		get(t, cache, "product")
		synctest.Wait()
		require.Equal(t, 2, o.loadsOf("product"), "a cold key is not refreshed ahead")
		time.Sleep(1001 * time.Millisecond)
		get(t, cache, "product")
		require.Equal(t, 3, o.loadsOf("product"))
	})
}

func TestHitsOfAKeptKeyMakeItHotAndItKeepsItsValueThroughout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Threshold: 10, Window: time.Second, Hold: time.Second})
		cache, o := newCache(t, c, client.CacheConfig[int]{Keep: client.KeepAll})
		for range 10 {
			get(t, cache, "key")
		}
		require.True(t, c.IsHot("key"))
		time.Sleep(5 * time.Second)
		require.False(t, c.IsHot("key"))
		get(t, cache, "key")
		require.Equal(t, 1, o.loadsOf("key"))
		require.EqualValues(t, 10, cache.Stats().Hits)
	})
}

func TestAScanFlushesNeitherHotKeysNorThoseThatAreReadAgain(t *testing.T) {
	for name, config := range map[string]client.CacheConfig[int]{
		"entries": {MaxEntries: 100},
		"bytes":   {MaxBytes: 10_000, Weigh: func(string, int) int64 { return 100 }},
	} {
		bubble(t, name, func(t *testing.T) {
			c := standalone(t, neverHot, client.Rule{Key: "hot", Threshold: 1, Hold: time.Hour})
			config.Keep = client.KeepAll
			cache, o := newCache(t, c, config)
			c.Observe("hot") // and never read
			time.Sleep(time.Millisecond)
			regulars := numbered(80)
			for _, key := range append(regulars, regulars...) {
				get(t, cache, key)
			}
			for i := range 5000 {
				get(t, cache, fmt.Sprint("scan:", i))
			}
			require.Equal(t, 100, cache.Stats().Cached)
			for _, key := range append(regulars, "hot") {
				get(t, cache, key)
				require.Equal(t, 1, o.loadsOf(key), key)
			}
		})
	}
}

// keeper is a service that keeps all it reads.
func keeper(t *testing.T, cluster *nodetest.Cluster, config client.CacheConfig[int]) service {
	t.Helper()
	c := connect(t, cluster.Addrs()...)
	eventually(t, "the leases begin", func() bool { return c.Stats().Leased })
	config.Keep, config.TTL = client.KeepAll, time.Hour
	cache, o := newCache(t, c, config)
	return service{c, cache, o}
}

// keep reads keys until the service serves them all from memory.
func (s service) keep(t *testing.T, keys ...string) {
	t.Helper()
	eventually(t, "the keys are kept", func() bool {
		before := s.cache.Stats().Misses
		_, err := s.cache.GetMany(t.Context(), keys)
		return err == nil && s.Flush(t.Context()) == nil && s.cache.Stats().Misses == before
	})
}

func TestAKeptColdKeyIsFreshOnceInvalidateReturns(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, nodetest.Rules(app, neverHot))
	reader, writer := keeper(t, cluster, client.CacheConfig[int]{}), connect(t, cluster.Addrs()...)
	for version, key := range numbered(60) {
		reader.keep(t, key)
		reader.origin.write(key, version+1)
		if version%2 == 0 {
			require.NoError(t, writer.Invalidate(t.Context(), key))
		} else {
			_, err := cluster.API(version%3).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{key}})
			require.NoError(t, err)
		}
		require.Equal(t, version+1, get(t, reader.cache, key))
	}
	_, err := cluster.API(0).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Prefixes: []string{"key:1"}})
	require.NoError(t, err)
	require.LessOrEqual(t, reader.cache.Stats().Cached, 49)
}

func TestAClientThatIsOnlyStartingKeepsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, o := newCache(t, unlinked(t), client.CacheConfig[int]{Keep: client.KeepAll})
		read := func(wait time.Duration) int {
			time.Sleep(wait)
			get(t, cache, "key")
			return o.loadsOf("key")
		}
		// From 4 s on it is a fault, in which a value lasts 4 s.
		require.Equal(t, []int{1, 2, 3, 3, 4}, []int{read(0), read(0), read(4 * time.Second), read(2999 * time.Millisecond), read(1001 * time.Millisecond)})
	})
}

func TestObserveModeEmptiesAKeepAllCache(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	s := keeper(t, cluster, client.CacheConfig[int]{})
	s.keep(t, "stock:1", "product:1")
	_, err := cluster.API(0).ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: app, Rules: []*pb.Rule{{Prefix: "stock:", Mode: pb.Mode_MODE_OBSERVE}}})
	require.NoError(t, err)
	s.waitCached(t, 1)
	s.origin.write("stock:1", 1)
	require.Equal(t, 1, get(t, s.cache, "stock:1"))
}

func TestARareWriteToAHotKeyCostsEachClientOneLoad(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, slowRule(1))
	var loads atomic.Int32
	gate := make(chan struct{}, 1)
	s := keeper(t, cluster, client.CacheConfig[int]{Load: func(context.Context, string) (int, error) {
		defer func() { gate <- <-gate }()
		return int(loads.Add(1)), nil
	}})
	gate <- struct{}{}
	eventually(t, "the key is hot", func() bool { return s.Observe("key") })
	s.keep(t, "key")
	require.NoError(t, connect(t, cluster.Addrs()...).Invalidate(t.Context(), "key"))

	<-gate
	before, misses, versions := int(loads.Load()), s.Stats().Misses, make(chan int)
	for range 100 {
		go func() {
			version, _ := s.cache.Get(t.Context(), "key")
			versions <- version
		}()
	}
	eventually(t, "all have missed", func() bool { return s.Stats().Misses == misses+100 })
	gate <- struct{}{}
	for range 100 {
		require.Equal(t, before+1, <-versions)
	}
}

func TestHitsOfKeptKeysCountOnceThoughTheirEntriesGoOrTurnHot(t *testing.T) {
	t.Parallel()
	const readers, rounds, reads = 4, 8, 50
	cluster := nodetest.Start(t, 1, slowRule(2*readers*rounds*reads))
	s := keeper(t, cluster, client.CacheConfig[int]{MaxEntries: 3})
	keys := []string{"heating", "heating", "heating", "heating", "written", "other"}
	for round := range rounds {
		require.NoError(t, s.cache.Warm(t.Context(), keys)) // which counts no read
		require.NoError(t, s.Flush(t.Context()))
		var running sync.WaitGroup
		for range readers {
			running.Go(func() {
				for i := range reads * len(keys) {
					_, err := s.cache.Get(t.Context(), keys[i%len(keys)])
					assert.NoError(t, err)
				}
			})
		}
		require.NoError(t, s.cache.Invalidate(t.Context(), "written"))
		require.NoError(t, s.cache.Warm(t.Context(), numbered(10))) // to evict
		if round == rounds-1 {
			s.cache.Close()
		}
		running.Wait()
	}
	require.NoError(t, s.Flush(t.Context()))
	require.True(t, s.IsHot("heating"))
	for key, times := range map[string]int{"heating": 4, "written": 1, "other": 1} {
		require.EqualValues(t, times*readers*rounds*reads, explain(t, cluster.API(0), key).GetKey().GetCount(), key)
	}
	require.Positive(t, s.Stats().Hits)
}
