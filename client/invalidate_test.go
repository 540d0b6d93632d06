package client_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestALoadThatHoldsAnOldRowIsNotStored(t *testing.T) {
	const key = "key"
	read := func(t *testing.T, _ *client.Client, cache *client.Cache[int]) {
		go func() { _, _ = cache.Get(t.Context(), key) }()
	}
	for name, test := range map[string]struct {
		row       int
		onRead    bool
		startLoad func(*testing.T, *client.Client, *client.Cache[int])
	}{
		"a read":    {1, true, read},
		"not found": {-1, true, read},
		"a fill":    {1, false, func(_ *testing.T, c *client.Client, _ *client.Cache[int]) { c.Observe(key) }},
		"a refresh": {1, true, nil},
	} {
		bubble(t, name, func(t *testing.T) {
			c := standalone(t, hotAtOnce)
			cache, o := newCache(t, c, client.CacheConfig[int]{TTL: 100 * time.Second, FillOnRead: test.onRead})
			o.write(key, test.row)
			if test.startLoad == nil {
				get(t, cache, key)
				time.Sleep(90*time.Second - 1)
				test.startLoad = read
			}
			before, release := o.loadsOf(key), o.holdNextLoad()
			test.startLoad(t, c, cache)
			time.Sleep(time.Millisecond)
			require.Equal(t, before+1, o.loadsOf(key))

			o.write(key, 2)
			require.NoError(t, cache.Invalidate(t.Context(), key))
			release()
			time.Sleep(time.Second)
			require.Equal(t, before+1, o.loadsOf(key), "an invalidation causes no load")
			require.Equal(t, 2, get(t, cache, key))
		})
	}
}

func TestALoadFromBeforeAKeyCooledIsNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Threshold: 1, Window: time.Second, Hold: time.Second})
		cache, o := newCache(t, c, client.CacheConfig[int]{})
		release := o.holdNextLoad()
		c.Observe("key")
		time.Sleep(3 * time.Second)
		require.False(t, c.IsHot("key"))
		o.write("key", 2) // nobody hears of the invalidation of a cold key
		c.Observe("key")
		time.Sleep(time.Millisecond)
		release()
		synctest.Wait()
		require.Equal(t, 2, get(t, cache, "key"))
	})
}

func TestAKeyThatIsAlwaysWrittenStarvesNoReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache *client.Cache[int]
		cache, _ = newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{Load: func(ctx context.Context, key string) (int, error) {
			return 1, cache.Invalidate(ctx, key)
		}, FillOnRead: true})
		require.Equal(t, 1, get(t, cache, "key"))
		require.EqualValues(t, 1, cache.Stats().Loads)
	})
}

func TestUpdateInvalidatesWhateverBecomesOfTheWrite(t *testing.T) {
	cache, o := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{})
	get(t, cache, "key")
	ctx, cancel := context.WithCancel(t.Context())
	err := cache.Update(ctx, "key", func(context.Context) error {
		o.write("key", 1)
		cancel()
		return ctx.Err()
	})
	var writeErr *client.WriteError
	require.ErrorAs(t, err, &writeErr)
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, client.ErrUnconfirmed)
	require.Equal(t, 1, get(t, cache, "key"))

	require.Panics(t, func() {
		_ = cache.Update(t.Context(), "key", func(context.Context) error { o.write("key", 2); panic("after the commit") })
	})
	require.Equal(t, 2, get(t, cache, "key"))
}

// recordingTier passes everything through, and records the deletes that succeed.
type recordingTier struct {
	down    atomic.Bool
	mu      sync.Mutex
	deleted []string
}

func (r *recordingTier) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[int]) []client.Result[int] {
	return next(ctx, requests)
}

func (r *recordingTier) Clear(ctx context.Context, prefix string) error {
	return r.Delete(ctx, []string{prefix + "*"})
}

func (r *recordingTier) Delete(_ context.Context, keys []string) error {
	if r.down.Load() {
		return errors.New("the tier is down")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deleted = append(r.deleted, keys...)
	return nil
}

func (r *recordingTier) take() (deleted []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	deleted, r.deleted = r.deleted, nil
	return deleted
}

func TestAFailedTierDeleteIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &recordingTier{}
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{Prefix: "key", Tiers: []client.Tier[int]{tier}})
		tier.down.Store(true)
		err := cache.Update(t.Context(), "key", func(context.Context) error { return nil })
		require.ErrorIs(t, err, client.ErrUnconfirmed)
		require.NotErrorAs(t, err, new(*client.WriteError))
		time.Sleep(time.Minute)
		require.Equal(t, 1, cache.Stats().Unconfirmed)
		tier.down.Store(false)
		time.Sleep(time.Second)
		require.Equal(t, []string{"key"}, tier.take())
		require.Zero(t, cache.Stats().Unconfirmed)

		tier.down.Store(true)
		require.ErrorIs(t, cache.Invalidate(t.Context(), tooManyToQueue()...), client.ErrUnconfirmed)
		tier.down.Store(false)
		time.Sleep(time.Second)
		require.Contains(t, tier.take(), "key*", "what did not fit is cleared by prefix")
	})
}

func TestATierThatStaysDownDoesNotStopLocalCaching(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &recordingTier{}
		cache, o := newCache(t, standalone(t, hotAtOnce), client.CacheConfig[int]{TTL: time.Hour, FillOnRead: true, Tiers: []client.Tier[int]{tier}})
		tier.down.Store(true)
		require.ErrorIs(t, cache.Invalidate(t.Context(), "key"), client.ErrUnconfirmed)
		for range 10 {
			get(t, cache, "key")
			time.Sleep(time.Second)
		}
		require.Equal(t, 1, o.loadsOf("key"))
		tier.down.Store(false)
		time.Sleep(time.Second)
		require.Zero(t, cache.Stats().Cached, "a copy from the tier is dropped once the tier's own is")
	})
}

func TestConstantWritesDoNotPostponeTheRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &recordingTier{}
		cache, _ := newCache(t, standalone(t), client.CacheConfig[int]{InvalidateAgainAfter: time.Second, Tiers: []client.Tier[int]{tier}})
		for range 4 {
			require.NoError(t, cache.Invalidate(t.Context(), "key"))
			time.Sleep(400 * time.Millisecond)
		}
		require.Len(t, tier.take(), 6, "the first two repeats have come")
		time.Sleep(time.Second)
		require.NotEmpty(t, tier.take(), "and so has the last one's")
	})
}

func tooManyToQueue() []string {
	keys := numbered(5000)
	for i := range keys {
		keys[i] += strings.Repeat(".", 4000)
	}
	return keys
}

func TestInvalidateAgainAfterCoversALaggingReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, hotAtOnce)
		tier := &recordingTier{}
		cache, replica := newCache(t, c, client.CacheConfig[int]{InvalidateAgainAfter: 500 * time.Millisecond, Tiers: []client.Tier[int]{tier}})
		require.NoError(t, cache.Invalidate(t.Context(), "key"))
		require.Equal(t, 0, get(t, cache, "key"))
		time.Sleep(499 * time.Millisecond)
		replica.write("key", 1)
		time.Sleep(200 * time.Millisecond)
		require.Equal(t, 1, get(t, cache, "key"))

		require.NoError(t, cache.Invalidate(t.Context(), "last"))
		require.NoError(t, c.Close())
		require.Equal(t, []string{"key", "key", "last", "last"}, tier.take())
	})
}

func TestAWriteIsSeenEverywhereOnceInvalidateReturns(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, nodetest.Rules(app, client.Rule{Prefix: "hot", Threshold: 1, Hold: time.Hour}, client.Rule{Threshold: 1 << 30}))
	db := newOrigin()
	var caches []*client.Cache[int]
	for range 3 {
		cache, _ := newCache(t, connect(t, cluster.Addrs()...), client.CacheConfig[int]{Load: db.load})
		caches = append(caches, cache)
	}
	for w, key := range []string{"hot:1", "hot:2", "hot:3", "cold:1"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			var readers sync.WaitGroup
			defer readers.Wait()
			for version := 1; version <= 200; version++ {
				for _, cache := range caches { // loads that race with the write
					readers.Go(func() { _, _ = cache.Get(t.Context(), key) })
				}
				db.write(key, version)
				require.NoError(t, caches[(w+version)%3].Invalidate(t.Context(), key))
				for _, cache := range caches {
					require.Equal(t, version, get(t, cache, key))
				}
			}
		})
	}
}

func TestAColdReadDoesNotJoinALoadThatHasBegun(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	reader, writer := newService(t, cluster.Addrs()...), connect(t, cluster.Addrs()...)
	defer reader.origin.holdNextLoad()()
	go func() { _, _ = reader.cache.Get(t.Context(), "key") }()
	eventually(t, "the first load begins", func() bool { return reader.origin.loadsOf("key") == 1 })
	reader.origin.write("key", 2)
	require.NoError(t, writer.Invalidate(t.Context(), "key"))
	require.Equal(t, 2, get(t, reader.cache, "key"))
}

func TestOutsideWritersInvalidateByKeyOrPrefix(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, slowRule(1))
	s := newService(t, cluster.Addrs()...)
	for _, key := range append(numbered(20), "other", "\xff") {
		s.Observe(key)
	}
	s.waitCached(t, 22)
	for i, step := range []struct {
		request *pb.InvalidateRequest
		left    int
	}{
		{&pb.InvalidateRequest{App: app, Keys: []string{"key:0", "cold"}, KeysBytes: [][]byte{{0xff}}}, 20},
		{&pb.InvalidateRequest{App: app, Prefixes: []string{"key:"}}, 1},
		{&pb.InvalidateRequest{App: app, Prefixes: []string{""}}, 0},
	} {
		_, err := cluster.API(i).Invalidate(t.Context(), step.request)
		require.NoError(t, err)
		require.Equal(t, step.left, s.cache.Stats().Cached)
	}
}

func TestAnUnconfirmedInvalidationIsRetried(t *testing.T) {
	t.Parallel()
	for name, others := range map[string][]string{"from the queue": nil, "by dropping everything": tooManyToQueue()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := nodetest.Start(t, 1, slowRule(1))
			reader := newService(t, cluster.Addrs()...)
			reader.Observe("key")
			reader.waitCached(t, 1)

			seed := newProxy(t)
			writer := newClient(t, client.Config{Nodes: []string{seed.addr}})
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, writer.Invalidate(ctx, append(others, "key")...), client.ErrUnconfirmed)
			require.Equal(t, 1, reader.cache.Stats().Cached)
			seed.forwardTo(cluster.Addrs()[0])
			reader.waitCached(t, 0)
			eventually(t, "the queue empties", func() bool { return writer.Stats().Unconfirmed == 0 })
		})
	}
}

func TestCloseReportsWhatItCouldNotSend(t *testing.T) {
	t.Parallel()
	c := newClient(t, client.Config{Nodes: []string{newProxy(t).addr}})
	observe(c, "key", 3)
	require.ErrorContains(t, c.Flush(t.Context()), "3 reads were not reported")
	err := c.Invalidate(t.Context(), "a", "b")
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.ErrorContains(t, err, "no node is linked")
	err = c.Close()
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.ErrorContains(t, err, "2 still owed")
	require.ErrorIs(t, c.Invalidate(t.Context(), "c"), client.ErrClosed)
}

// lingeringTier fails its first delete, and is slow to give up the retry.
type lingeringTier struct {
	recordingTier
	cancelled, release chan struct{}
}

func (l *lingeringTier) Delete(ctx context.Context, _ []string) error {
	if l.down.Swap(true) {
		if <-ctx.Done(); errors.Is(context.Cause(ctx), client.ErrClosed) {
			close(l.cancelled)
			<-l.release
		}
	}
	return errors.New("the tier is down")
}

// The nodes stop waiting for a client as soon as its links end.
func TestAClosingClientServesNothingOnceItsLinksEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &lingeringTier{cancelled: make(chan struct{}), release: make(chan struct{})}
		defer close(tier.release)
		c := standalone(t, client.Rule{Threshold: 1})
		cache, db := newCache(t, c, client.CacheConfig[int]{Tiers: []client.Tier[int]{tier}})
		require.Zero(t, get(t, cache, "key"))
		require.ErrorIs(t, cache.Invalidate(t.Context(), "other"), client.ErrUnconfirmed)
		go func() { _ = c.Close() }()

		<-tier.cancelled
		db.write("key", 1)
		require.Equal(t, 1, get(t, cache, "key"))
	})
}
