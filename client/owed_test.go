package client_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// mapTier keeps what passes through it, and can fail to delete some keys.
type mapTier struct {
	info    client.TierInfo
	mu      sync.Mutex
	values  map[string]int
	broken  func(key string) bool
	deletes int
}

func newMapTier(store string) *mapTier {
	return &mapTier{info: client.TierInfo{Store: store}, values: map[string]int{}, broken: func(string) bool { return false }}
}

func (m *mapTier) Describe() client.TierInfo { return m.info }

func (m *mapTier) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[int]) (results []client.Result[int]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, request := range requests {
		value, found := m.values[request.Key]
		result := client.Result[int]{Value: value}
		if !found {
			result = next(ctx, []client.Request{request})[0]
			m.values[request.Key] = result.Value
		}
		results = append(results, result)
	}
	return results
}

func (m *mapTier) Delete(_ context.Context, keys []string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var failed []string
	for _, key := range keys {
		if m.broken(key) {
			failed = append(failed, key)
		} else {
			m.deletes++
			delete(m.values, key)
		}
	}
	if failed != nil {
		return &client.PartialError{Keys: failed, Err: errors.New("the tier is down")}
	}
	return nil
}

func (m *mapTier) Clear(context.Context, string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.values)
	return nil
}

func (m *mapTier) breakFor(keys ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.broken = func(key string) bool { return slices.Contains(keys, key) }
}

func (m *mapTier) deleted() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.deletes
}

func tiers(list ...client.Tier[int]) []client.Tier[int] { return list }

func TestWritesToADeadClusterReturnAtOnceAndDeleteOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := newMapTier("shared")
		cache, _ := newCache(t, unlinked(t), client.CacheConfig[int]{Tiers: tiers(tier)})
		time.Sleep(5 * time.Second)
		start := time.Now()
		for _, key := range numbered(100) {
			require.ErrorIs(t, cache.Update(t.Context(), key, func(context.Context) error { return nil }), client.ErrUnconfirmed)
		}
		require.Zero(t, time.Since(start))
		time.Sleep(12 * time.Second)
		require.Equal(t, 100, tier.deleted())
		require.Equal(t, 100, cache.Stats().Unconfirmed)
	})
}

// hangingTier never answers a delete.
type hangingTier struct{ recordingTier }

func (*hangingTier) Delete(ctx context.Context, _ []string) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestUpdateKeepsToItsCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(&hangingTier{})})
		ctx, cancel := context.WithTimeout(t.Context(), 80*time.Millisecond)
		defer cancel()
		start := time.Now()
		require.ErrorIs(t, cache.Update(ctx, "key", func(context.Context) error { return nil }), client.ErrUnconfirmed)
		require.Equal(t, 80*time.Millisecond, time.Since(start))
	})
}

func TestOnlyTheKeyAndTierThatFailedAreRetriedAndBypassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		front, back := newMapTier("front"), newMapTier("back")
		cache, o := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(front, back)})
		for _, key := range []string{"a", "b"} {
			get(t, cache, key)
			o.write(key, 1)
		}
		back.breakFor("a")
		require.ErrorIs(t, cache.Invalidate(t.Context(), "a", "b"), client.ErrUnconfirmed)
		for range 5 {
			require.Equal(t, []int{1, 1}, []int{get(t, cache, "a"), get(t, cache, "b")})
			time.Sleep(time.Second)
		}
		require.Equal(t, []int{6, 2}, []int{o.loadsOf("a"), o.loadsOf("b")})
		require.Equal(t, []int{2, 1, 1}, []int{front.deleted(), back.deleted(), cache.Stats().Unconfirmed})

		back.breakFor()
		time.Sleep(time.Second)
		require.Equal(t, []int{3, 2, 0}, []int{front.deleted(), back.deleted(), cache.Stats().Unconfirmed},
			"another process may have copied the old value forward meanwhile")
	})
}

func TestATierThatRecoversIsNotHeldUpByAnotherCaches(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, nodetest.Rules(app, neverHot))
	mended, broken := newMapTier("mended"), newMapTier("broken")
	reader, writer := keeper(t, cluster, client.CacheConfig[int]{Prefix: "a", Tiers: tiers(mended)}), connect(t, cluster.Addrs()...)
	newCache(t, writer, client.CacheConfig[int]{Prefix: "a", Tiers: tiers(mended)})
	newCache(t, writer, client.CacheConfig[int]{Prefix: "b", Tiers: tiers(broken)})
	reader.keep(t, "a")

	mended.breakFor("a")
	broken.breakFor("b")
	reader.origin.write("a", 1)
	require.ErrorIs(t, writer.Invalidate(t.Context(), "a", "b"), client.ErrUnconfirmed)
	reader.keep(t, "a")
	require.Zero(t, get(t, reader.cache, "a"), "it has copied the tier's old value")
	mended.breakFor()
	eventually(t, "the reader is told again", func() bool { return get(t, reader.cache, "a") == 1 })
}

func TestABurstOfRepeatsSlowsTheWriterAndClearsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &recordingTier{}
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{InvalidateAgainAfter: 500 * time.Millisecond, Tiers: tiers(tier)})
		start := time.Now()
		for keys := range slices.Chunk(numbered(250_000), 1000) {
			require.NoError(t, cache.Invalidate(t.Context(), keys...))
		}
		require.InDelta(t, 500*time.Millisecond, time.Since(start), float64(100*time.Millisecond))
		time.Sleep(time.Second)
		deleted := tier.take()
		require.Len(t, deleted, 500_000)
		require.NotContains(t, deleted, "*")
	})
}

func TestAWriterWithoutTiersOrRepeatsLeavesReadersFresh(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, nodetest.Rules(app, neverHot))
	shared, replica := newMapTier("shared"), newOrigin()
	var readers []service
	for range 3 {
		readers = append(readers, keeper(t, cluster, client.CacheConfig[int]{
			Load: replica.load, Tiers: tiers(newMapTier(""), shared), InvalidateAgainAfter: 2 * time.Second,
		}))
	}
	expect := func(version int) bool {
		return !slices.ContainsFunc(readers, func(s service) bool { return get(t, s.cache, "key") != version })
	}
	require.True(t, expect(0))
	replica.write("key", 1)
	require.NoError(t, connect(t, cluster.Addrs()...).Invalidate(t.Context(), "key"))
	require.True(t, expect(1))
	eventually(t, "one reader deletes, and later repeats that", func() bool { return shared.deleted() == 2 })

	_, err := cluster.API(0).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{"key"}})
	require.NoError(t, err)
	expect(1)
	replica.write("key", 2) // the replica catches up only now
	eventually(t, "the repeat reaches every reader", func() bool { return expect(2) })
}

// endingTier gives each row an end, which is its value in seconds from the start.
type endingTier struct {
	recordingTier
	start time.Time
}

func (e *endingTier) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[int]) []client.Result[int] {
	results := next(ctx, requests)
	for i := range results {
		results[i].Expires = e.start.Add(time.Duration(results[i].Value) * time.Second)
	}
	return results
}

func TestExpiryBindsTheTiersBehindTheOneThatSetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, o := newCache(t, standalone(t), client.CacheConfig[int]{Tiers: tiers(&endingTier{start: time.Now()}, newMapTier("shared"))})
		o.write("sale", 10)
		require.Equal(t, 10, get(t, cache, "sale"))
		o.write("sale", 20)
		require.Equal(t, 10, get(t, cache, "sale"))
		time.Sleep(10 * time.Second)
		require.Equal(t, 20, get(t, cache, "sale"))
	})
}

func TestAKeyTooLongToInvalidateIsKeptInNoTier(t *testing.T) {
	cache, o := newCache(t, standalone(t), client.CacheConfig[int]{Keep: client.KeepAll, Tiers: tiers(newMapTier("shared"))})
	key := strings.Repeat("k", client.MaxKeyLen+1)
	for version := range 3 {
		o.write(key, version)
		require.Equal(t, version, get(t, cache, key))
	}
}
