package redistier_test

import (
	"context"
	"errors"
	"fmt"
	"net"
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
)

// traffic runs loops until it is stopped, and keeps their first error.
type traffic struct {
	ctx   context.Context
	group *errgroup.Group
	stop  func() error
}

func newTraffic(t *testing.T) traffic {
	ctx, cancel := context.WithCancel(t.Context())
	group := new(errgroup.Group)
	stop := func() error { cancel(); return group.Wait() }
	t.Cleanup(func() { _ = stop() })
	return traffic{ctx, group, stop}
}

// every pauses between steps, which leaves the other tests some of the machine.
func (tr traffic) every(pause time.Duration, step func(n int) error) {
	tr.group.Go(func() error {
		for n := 0; tr.ctx.Err() == nil; n++ {
			if err := step(n); err != nil {
				return err
			}
			time.Sleep(pause)
		}
		return nil
	})
}

func TestRedisKilledUnderLoad(t *testing.T) {
	t.Parallel()
	const readers, maxLoads = 200, 64
	server, o, all := redistest.Start(t), newOrigin().slow(20*time.Millisecond), keys(1000)
	i := start(t, server.Client(), o, setup{tier: redistier.Config{Timeout: 500 * time.Millisecond}})
	var reads atomic.Int64
	load := newTraffic(t)
	for reader := range readers {
		load.every(10*time.Millisecond, func(n int) error {
			reads.Add(1)
			_, err := i.Get(context.Background(), all[(reader*5+n)%len(all)])
			return err
		})
	}
	eventually(t, "Redis serves", func() bool { return i.tier.Stats().Hits > 5000 })

	o.with(func() { o.peak = 0 })
	server.Kill()
	eventually(t, "the breaker opens", func() bool { return i.tier.Stats().Breaker == redistier.BreakerOpen })
	eventually(t, "the origin serves", func() bool { return i.tier.Stats().Bypassed > 5000 })
	hits := i.tier.Stats().Hits
	server.Restart()
	restarted := time.Now()
	eventually(t, "the breaker closes", func() bool { return i.tier.Stats().Breaker == redistier.BreakerClosed })
	recovery := time.Since(restarted)
	eventually(t, "Redis serves again", func() bool { return i.tier.Stats().Hits > hits+5000 })

	require.NoError(t, load.stop())
	require.LessOrEqual(t, o.peak, maxLoads)
	t.Logf("%d reads, none failed; at most %d loads at once; back %v after Redis", reads.Load(), o.peak, recovery)
}

func TestBatchesKeepToTheCapOnLoads(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, maxLoads := range []int{3, 40} {
		o := newOrigin().slow(2 * time.Millisecond)
		i := start(t, server.Client(), o, setup{tier: redistier.Config{MaxLoads: maxLoads}})
		var batches errgroup.Group
		for n := range 6 {
			batch := keys(50)
			for k := range batch {
				batch[k] += fmt.Sprint("/", maxLoads, "/", n)
			}
			batches.Go(func() error { return i.Warm(t.Context(), batch) })
		}
		require.NoError(t, batches.Wait())
		require.LessOrEqual(t, o.peak, maxLoads)
	}
}

func TestTimeoutHoldsWhateverTheClientsOptions(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	rdb := redis.NewClient(&redis.Options{Addr: silent.Addr().String(), ReadTimeout: time.Hour})
	defer rdb.Close()
	tier, err := redistier.New[int](rdb, redistier.Config{Namespace: "shop", Timeout: 20 * time.Millisecond, Logger: quiet})
	require.NoError(t, err)
	for range 5 {
		require.Equal(t, 7, fetch(t, tier, "k", 7))
	}
	require.NotEqual(t, redistier.BreakerClosed, tier.Stats().Breaker)
	require.ErrorContains(t, tier.Delete(t.Context(), []string{"k"}), "no answer from Redis in time")
}

func TestMissesCancellationsAndAWrongTypeLeaveTheBreakerClosed(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	tier := newTier[int](t, rdb)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	notFound := func(context.Context, []client.Request) []client.Result[int] {
		return []client.Result[int]{{Err: client.ErrNotFound}}
	}
	for _, read := range []func(key string){
		func(key string) { tier.Fetch(t.Context(), []client.Request{{Key: key}}, notFound) },
		func(key string) { tier.Fetch(cancelled, []client.Request{{Key: key}}, notFound) },
		func(key string) { tier.Fetch(expired, []client.Request{{Key: key}}, notFound) },
		func(key string) {
			require.NoError(t, rdb.RPush(t.Context(), "shop:hk:list:"+key, 1).Err())
			fetch(t, tier, "list:"+key, 1)
		},
	} {
		for _, key := range keys(20) {
			read(key)
			require.Equal(t, redistier.BreakerClosed, tier.Stats().Breaker)
		}
	}
	require.Zero(t, tier.Stats().Errors)
}

func TestAFullRedisStillServesWhatItHas(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	tier := newTier[int](t, rdb)
	fetch(t, tier, "kept", 1)
	require.NoError(t, rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())
	for _, key := range keys(20) {
		require.Equal(t, 2, fetch(t, tier, key, 2))
	}
	require.Equal(t, 1, fetch(t, tier, "kept", 2))
	require.NoError(t, tier.Delete(t.Context(), []string{"kept"}))
	require.Equal(t, redistier.BreakerClosed, tier.Stats().Breaker)
}

func TestAFillThatAFullRedisRefusesLeavesNoToken(t *testing.T) {
	t.Parallel()
	rdb, o := redistest.Start(t).Client(), newOrigin()
	o.during = func() { rdb.ConfigSet(t.Context(), "maxmemory", "1") }
	start(t, rdb, o, setup{}).get("k")
	require.Zero(t, rdb.DBSize(t.Context()).Val())
}

func TestAReplicaIsNeverRead(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	fetch(t, newTier[int](t, group.Client()), "k", 1)
	replica := group.Replica.Client()
	eventually(t, "the replica has the entry", func() bool { return strings.HasPrefix(replica.Get(t.Context(), "shop:hk:k").Val(), "1v:") })
	require.Equal(t, 2, fetch(t, newTier[int](t, replica), "k", 2))
}

// failingDeletes makes a client's deletes fail for as long as the result is true.
func failingDeletes(rdb redis.UniversalClient) *atomic.Bool {
	failing := new(atomic.Bool)
	failing.Store(true)
	rdb.AddHook(beforePipeline(func(cmd redis.Cmder) error {
		if cmd.Name() == "unlink" && failing.Load() {
			return errors.New("the delete was lost")
		}
		return nil
	}))
	return failing
}

func TestAnEntryIsDistrustedUntilItsDeleteIsRetried(t *testing.T) {
	t.Parallel()
	server, o := redistest.Start(t), newOrigin()
	rdb := server.Client()
	failing := failingDeletes(rdb)
	writer, other := start(t, rdb, o, setup{}), start(t, server.Client(), o, setup{})
	writer.get("k")
	o.set("k", 1)
	require.ErrorIs(t, writer.Invalidate(t.Context(), "k"), client.ErrUnconfirmed)
	require.Zero(t, other.get("k"), "the old entry is still there")
	require.EqualValues(t, 1, writer.get("k"))
	require.Equal(t, 1, writer.tier.Stats().Distrusted)

	failing.Store(false)
	eventually(t, "the retry succeeds", func() bool { return writer.tier.Stats().Distrusted == 0 })
	require.EqualValues(t, 1, other.get("k"))
}
