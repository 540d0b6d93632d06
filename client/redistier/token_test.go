package redistier_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestStampedeCausesOneLoad(t *testing.T) {
	t.Parallel()
	server, nodes, o := redistest.Start(t), nodetest.Start(t, 1), newOrigin().slow(200*time.Millisecond)
	var fleet []instance
	for range 8 {
		fleet = append(fleet, start(t, server.Client(), o, setup{nodes: nodes.Addrs()}))
	}
	fleet[0].get("k")
	require.True(t, server.Client().ExpireAt(t.Context(), "shop:hk:k", time.Unix(1, 0)).Val())
	o.set("k", 1)

	var reads []func() (int64, error)
	for _, i := range fleet {
		for range 100 {
			reads = append(reads, i.getLater("k"))
		}
	}
	for _, read := range reads {
		version, err := read()
		require.NoError(t, err)
		require.EqualValues(t, 1, version)
	}
	require.Equal(t, 1, o.loaded()-1)
}

func TestALoadThatBeganBeforeAWriteFillsNothing(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	for name, c := range map[string]struct {
		before int64
		setup  setup
	}{
		"a value":     {before: 1},
		"not found":   {before: -1},
		"a split key": {before: 1, setup: setup{tier: redistier.Config{Split: splitAll}}},
	} {
		o := newOrigin()
		reader, writer := start(t, cluster.Client(), o, c.setup), start(t, cluster.Client(), o, setup{})
		o.set(name, c.before)
		load := o.holdNextLoad(t)
		read := reader.getLater(name)
		<-load.reached
		o.set(name, 2)
		require.NoError(t, writer.Invalidate(t.Context(), name))
		load.open()
		_, _ = read()
		for range 50 {
			require.EqualValues(t, 2, reader.get(name), name)
		}
	}
}

func TestTheTokenIsRenewedWhileTheLoadRuns(t *testing.T) {
	t.Parallel()
	ctx, rdb, o := t.Context(), redistest.Start(t).Client(), newOrigin()
	load := o.holdNextLoad(t)
	start(t, rdb, o, setup{tier: redistier.Config{TokenTTL: 8 * time.Second}}).getLater("k")
	<-load.reached
	first := rdb.PExpireTime(ctx, "shop:hk:k").Val()
	eventually(t, "the token lives longer", func() bool { return rdb.PExpireTime(ctx, "shop:hk:k").Val() > first })
}

func TestADeadHolderCostsOnlyItsToken(t *testing.T) {
	t.Parallel()
	server, o := redistest.Start(t), newOrigin()
	load, doomed := o.holdNextLoad(t), server.Client()
	start(t, doomed, o, setup{tier: redistier.Config{TokenTTL: 300 * time.Millisecond}}).getLater("k")
	<-load.reached
	require.NoError(t, doomed.Close())

	var reads errgroup.Group
	for range 4 {
		read := start(t, server.Client(), o, setup{}).getLater("k")
		reads.Go(func() error { _, err := read(); return err })
	}
	require.NoError(t, reads.Wait())
	require.Equal(t, 2, o.loaded(), "one survivor takes over")
}

func TestAWaiterLoadsForItselfInTheEnd(t *testing.T) {
	t.Parallel()
	rdb, o := redistest.Start(t).Client(), newOrigin()
	require.NoError(t, rdb.Set(t.Context(), "shop:hk:k", "1t:STUCK", time.Hour).Err())
	o.set("k", 7)
	require.EqualValues(t, 7, start(t, rdb, o, setup{tier: redistier.Config{MaxWait: 50 * time.Millisecond}}).get("k"))
	require.Equal(t, "1t:STUCK", rdb.Get(t.Context(), "shop:hk:k").Val())
}

func TestAFailedLoadGivesItsTokenUp(t *testing.T) {
	t.Parallel()
	rdb, o := redistest.Start(t).Client(), newOrigin()
	i := start(t, rdb, o, setup{})
	o.err = errors.New("the database is down")
	_, err := i.Get(t.Context(), "k")
	require.ErrorIs(t, err, o.err)
	require.Zero(t, rdb.DBSize(t.Context()).Val())

	o.during = func() { panic("a bug") }
	_, err = i.Get(t.Context(), "k")
	require.ErrorContains(t, err, "a bug")
	require.Zero(t, rdb.DBSize(t.Context()).Val())
}

// lossyConn loses the replies to claims, and counts the claims.
type lossyConn struct {
	net.Conn
	claims *atomic.Int64
	lose   bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if c.lose = strings.Contains(string(p), "1t:"); c.lose {
		c.claims.Add(1)
	}
	return c.Conn.Write(p)
}

func (c *lossyConn) Read(p []byte) (int, error) {
	if c.lose {
		return 0, io.EOF
	}
	return c.Conn.Read(p)
}

func TestAClaimIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	var claims atomic.Int64
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &lossyConn{Conn: conn, claims: &claims}, err
	}
	for _, rdb := range []redis.UniversalClient{
		redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr(), Dialer: dial}),
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: redistest.StartCluster(t).Addrs(), Dialer: dial}),
	} {
		require.Equal(t, 7, fetch(t, newTier[int](t, rdb), "k", 7))
		require.EqualValues(t, 1, claims.Swap(0), "%T", rdb)
		require.NoError(t, rdb.Close())
	}
}

func TestOverlappingBatchesLoadEachKeyOnce(t *testing.T) {
	t.Parallel()
	cluster, o, all := redistest.StartCluster(t), newOrigin().slow(time.Millisecond), keys(600)
	var batches []func() error
	for n := range 6 {
		i, batch := start(t, cluster.Client(), o, setup{}), slices.Concat(all[n*100:], all[:n*100])[:400]
		if n%2 == 1 {
			slices.Reverse(batch)
		}
		batches = append(batches, func() error { return i.Warm(t.Context(), batch) })
	}
	var group errgroup.Group
	for _, batch := range batches {
		group.Go(batch)
	}
	require.NoError(t, group.Wait())
	require.Equal(t, len(all), o.loaded())
}

func TestLoadersThatReadOtherKeysAllFinish(t *testing.T) {
	t.Parallel()
	const loaders, maxLoads = 100, 64
	c, err := client.New(client.Config{App: "shop", Standalone: true, Logger: quiet})
	require.NoError(t, err)
	defer c.Close()
	config := shop
	config.MaxWait = 2 * patience
	tier, err := redistier.New[int](redistest.Start(t).Client(), config)
	require.NoError(t, err)
	var cache *client.Cache[int]
	full := make(chan struct{})
	cache, err = client.NewCache(c, client.CacheConfig[int]{
		Tiers: []client.Tier[int]{tier}, LoadTimeout: patience,
		Load: func(ctx context.Context, key string) (int, error) {
			if strings.HasPrefix(key, "part:") {
				return 7, nil
			}
			<-full
			return cache.Get(ctx, "part:"+key)
		},
	})
	require.NoError(t, err)
	var reads errgroup.Group
	read := func(key string) { reads.Go(func() error { _, err := cache.Get(t.Context(), key); return err }) }
	for _, key := range keys(loaders) {
		read(key)
	}
	eventually(t, "every place is taken", func() bool {
		s := tier.Stats()
		return s.Misses == loaders && s.QueuedLoads == loaders-maxLoads
	})
	for _, key := range keys(loaders) { // these hold the tokens that the loaders need, and queue behind them
		read("part:" + key)
	}
	eventually(t, "the parts are queued", func() bool { return tier.Stats().QueuedLoads == 2*loaders-maxLoads })
	close(full)
	require.NoError(t, reads.Wait())
}

func TestACancelledFetchGivesUpItsTokenAndItsTurn(t *testing.T) {
	t.Parallel()
	rdb, config, load := redistest.Start(t).Client(), shop, newGate(t)
	config.MaxLoads, config.TokenTTL = 1, time.Hour
	tier, err := redistier.New[int](rdb, config)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	deaf := func(context.Context, []client.Request) []client.Result[int] {
		load.pass()
		return []client.Result[int]{{}}
	}
	go tier.Fetch(ctx, []client.Request{{Key: "loading"}}, deaf)
	<-load.reached
	ended := make(chan error)
	for _, key := range []string{"queued", "loading"} {
		go func() { ended <- tier.Fetch(ctx, []client.Request{{Key: key}}, deaf)[0].Err }()
	}
	eventually(t, "a load is queued", func() bool { return tier.Stats().QueuedLoads == 1 })
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.ErrorIs(t, <-ended, context.Canceled)
	eventually(t, "no token is left", func() bool { return rdb.DBSize(t.Context()).Val() == 0 })
	require.Zero(t, tier.Stats().Errors)
}

func TestBypassKeepsToTheCapAndLeavesRedisAlone(t *testing.T) {
	t.Parallel()
	rdb, config, load := redistest.Start(t).Client(), shop, newGate(t)
	config.MaxLoads = 1
	tier, err := redistier.New[int](rdb, config)
	require.NoError(t, err)
	fetch(t, tier, "k", 1)
	values := make(chan int)
	for range 2 {
		go func() {
			values <- tier.Bypass(t.Context(), []client.Request{{Key: "k"}}, func(context.Context, []client.Request) []client.Result[int] {
				load.pass()
				return []client.Result[int]{{Value: 2}}
			})[0].Value
		}()
	}
	<-load.reached
	eventually(t, "the second waits", func() bool { return tier.Stats().QueuedLoads == 1 })
	load.open()
	require.Equal(t, []int{2, 2, 1}, []int{<-values, <-values, fetch(t, tier, "k", 3)})
}
