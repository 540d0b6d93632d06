package redistier_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/testkit/history"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

// workload is four clients of three nodes that read and write the same few keys.
// Half of the keys are hot, and half of each half are split.
type workload struct {
	traffic
	t      *testing.T
	origin *origin
	keys   []string
	fleet  []instance
	logs   []*history.Log
	writes atomic.Int64
	pauses []history.Fault // under the origin's lock
}

func startWorkload(t *testing.T, connect func() redis.UniversalClient, tier redistier.Config, keep client.Keep) *workload {
	nodes := nodetest.Start(t, 3, nodetest.Rules("shop", detector.Rule{Prefix: "hot:", Threshold: 10}, detector.Rule{Prefix: "cold:", Threshold: 1 << 30}))
	w := &workload{t: t, origin: newOrigin().slow(2 * time.Millisecond)}
	for _, kind := range []string{"hot:split:", "hot:whole:", "cold:split:", "cold:whole:"} {
		w.keys = append(w.keys, kind+"1", kind+"{2}")
	}
	tier.Split = func(r client.Request) bool { return strings.Contains(r.Key, "split") }
	for n := range 4 {
		w.fleet = append(w.fleet, start(t, connect(), w.origin, setup{tier: tier, nodes: nodes.Addrs(), cache: client.CacheConfig[int64]{Keep: keep}}))
		w.logs = append(w.logs, history.New(fmt.Sprint("client-", n)))
	}
	w.traffic = newTraffic(t)
	for n, i := range w.fleet {
		for reader := range 8 {
			random := rand.New(rand.NewPCG(uint64(n), uint64(reader)))
			w.every(time.Millisecond, func(step int) error {
				key := w.keys[random.IntN(len(w.keys))]
				if step%100 == 99 {
					w.write(n, key)
				}
				began := time.Now()
				version, err := i.Get(context.Background(), key)
				if err == nil {
					w.logs[n].Read(key, version, began)
				}
				return err
			})
		}
	}
	return w
}

func (w *workload) write(n int, key string) {
	version, began := w.origin.raise(key), time.Now()
	err := w.fleet[n].Invalidate(context.Background(), key)
	returned := time.Now()
	w.logs[n].Invalidated(key, version, returned, err)
	// A busy machine can pause a client for so long that the node gives up on it.
	if returned.Sub(began) >= lease.AckTimeout {
		w.origin.with(func() { w.pauses = append(w.pauses, history.Fault{Start: began, End: returned}) })
	}
	w.writes.Add(1)
}

func (w *workload) runFor(writes int64) {
	w.t.Helper()
	for goal := w.writes.Load() + writes; w.writes.Load() < goal; {
		done := w.writes.Load()
		eventually(w.t, "the workload goes on", func() bool { return w.writes.Load() > done })
	}
}

func (w *workload) check() {
	w.t.Helper()
	require.NoError(w.t, w.stop(), "a read failed")
	report := history.Check(w.logs, w.pauses...)
	cached := 100 - 100*float64(w.origin.loaded())/float64(report.Reads)
	w.t.Logf("%d reads, %.1f%% from a cache; invalidations: %d strict, %d weak, %d unconfirmed; %d stale reads",
		report.Reads, cached, report.Strict, report.Weak, report.Unconfirmed, len(report.Stale))
	require.Empty(w.t, report.Stale)
	require.NotZero(w.t, report.Strict+report.Weak)
	require.Greater(w.t, cached, 90.0)
}

func TestNoStaleRead(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	w := startWorkload(t, func() redis.UniversalClient { return cluster.Client() }, redistier.Config{}, client.KeepHot)
	w.runFor(400)
	w.check()
	require.NotZero(t, w.fleet[0].Stats().Hits, "local memory took part")
}

func TestNoStaleReadWhenEveryKeyIsKept(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	w := startWorkload(t, func() redis.UniversalClient { return cluster.Client() }, redistier.Config{}, client.KeepAll)
	w.runFor(400)
	w.check()
	eventually(t, "cold keys are kept too", func() bool {
		for _, key := range w.keys {
			w.fleet[0].get(key)
		}
		return w.fleet[0].Stats().Cached == len(w.keys)
	})
}

func TestNoStaleReadWhileEntriesAreRefreshed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var reserved atomic.Int64
	w := startWorkload(t, func() redis.UniversalClient {
		rdb := server.Client()
		rdb.AddHook(beforePipeline(func(cmd redis.Cmder) error {
			if args := cmd.Args(); len(args) == 6 && strings.HasPrefix(fmt.Sprint(args[4]), "1r:") {
				reserved.Add(1)
			}
			return nil
		}))
		return rdb
	}, redistier.Config{TTL: 60 * time.Millisecond}, client.KeepAll)
	w.runFor(400)
	eventually(t, "entries are refreshed", func() bool { return reserved.Load() >= 20 })
	require.NoError(t, w.stop())
	require.Empty(t, history.Check(w.logs, w.pauses...).Stale)
}

func TestNoStaleReadThroughAReshard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	w := startWorkload(t, func() redis.UniversalClient { return cluster.Client() }, redistier.Config{TokenTTL: time.Second}, client.KeepHot)
	names := []string{"bq", "wk", "ss", "fi", "ci", "vs", "rk", "gq"}
	for _, key := range w.keys {
		names = append(names, "shop:hk:"+key)
	}
	for _, name := range names {
		w.runFor(10)
		slot := cluster.Slot(name)
		owner := slices.Index(cluster.Masters, cluster.Owner(slot))
		cluster.Move(slot, cluster.Masters[(owner+1)%3])
	}
	w.runFor(40)
	w.check()
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	ctx, group, o, all := t.Context(), redistest.StartSentinel(t), newOrigin(), keys(100)
	i := start(t, group.Client(), o, setup{tier: redistier.Config{Timeout: 500 * time.Millisecond, TokenTTL: time.Second}})
	require.NoError(t, i.Warm(ctx, all))
	replica := group.Replica.Client()
	eventually(t, "the replica has the entry", func() bool {
		return i.get(all[0]) == 0 && strings.HasPrefix(replica.Get(ctx, "shop:hk:"+all[0]).Val(), "1v:")
	})
	log, load := history.New("client"), newTraffic(t)
	for range 8 {
		load.every(time.Millisecond, func(n int) error {
			began := time.Now()
			version, err := i.Get(context.Background(), all[n%len(all)])
			log.Read(all[n%len(all)], version, began)
			return err
		})
	}

	group.Master.Kill()
	version := o.raise(all[0])
	err := i.Invalidate(ctx, all[0])
	log.Invalidated(all[0], version, time.Now(), err)
	group.Failover()
	eventually(t, "the delete reaches the new master", func() bool { return i.tier.Stats().Distrusted == 0 })
	hits := i.tier.Stats().Hits
	eventually(t, "the new master serves", func() bool { return i.tier.Stats().Hits > hits+2000 })

	require.NoError(t, load.stop())
	require.Empty(t, history.Check([]*history.Log{log}).Stale)
	require.Equal(t, version, start(t, group.Client(), o, setup{}).get(all[0]))
}

func TestASlowDeleteLetsNoOldValueBack(t *testing.T) {
	t.Parallel()
	cluster, nodes := redistest.StartCluster(t), nodetest.Start(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 1}))
	for key, slowName := range map[string]string{"a": "shop:hk:a", "b": "shop:hk{bq}:b"} {
		o, rdb, slow := newOrigin(), cluster.Client(), newGate(t)
		rdb.AddHook(beforePipeline(func(cmd redis.Cmder) error {
			if cmd.Name() == "unlink" && cmd.Args()[1] == slowName {
				slow.pass()
			}
			return nil
		}))
		both := setup{nodes: nodes.Addrs(), tier: redistier.Config{Split: splitAll}, cache: client.CacheConfig[int64]{Prefix: key, FillOnRead: true}}
		reader, writer := start(t, cluster.Client(), o, both), start(t, rdb, o, both)
		reader.heat(key)
		o.set(key, 1)
		invalidated := make(chan error)
		go func() { invalidated <- writer.Invalidate(t.Context(), key) }()
		<-slow.reached
		for range 20 {
			reader.get(key)
			fetch(t, reader.tier, key, 1) // as another client's read would
		}
		slow.open()
		if <-invalidated != nil { // a busy machine can use up the call's 3 s
			require.NoError(t, writer.Invalidate(t.Context(), key))
		}
		for range 20 {
			require.EqualValues(t, 1, reader.get(key))
			require.EqualValues(t, 1, fetch(t, reader.tier, key, 1))
		}
	}
}

// Every load is overtaken by a write, so none can ever fill Redis.
func TestAConstantlyWrittenKeyStarvesNoReader(t *testing.T) {
	t.Parallel()
	const readsEach = 20
	server, o := redistest.Start(t), newOrigin()
	nodes := nodetest.Start(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 10}))
	writer := start(t, server.Client(), newOrigin(), setup{nodes: nodes.Addrs(), cache: client.CacheConfig[int64]{FillOnRead: true}})
	o.during = func() {
		o.raise("k")
		time.Sleep(5 * time.Millisecond)
		_ = writer.Invalidate(context.Background(), "k")
	}
	var fleet []instance
	for range 4 {
		fleet = append(fleet, start(t, server.Client(), o, setup{nodes: nodes.Addrs()}))
	}
	var slowest time.Duration
	load := newTraffic(t)
	for _, i := range fleet {
		for range 25 {
			load.group.Go(func() error {
				ctx, cancel := context.WithTimeout(t.Context(), patience/2) // less than MaxWait
				defer cancel()
				for range readsEach {
					began := time.Now()
					if _, err := i.Get(ctx, "k"); err != nil {
						return err
					}
					o.with(func() { slowest = max(slowest, time.Since(began)) })
				}
				return nil
			})
		}
	}
	require.NoError(t, load.stop())
	t.Logf("%d reads in %d loads; the slowest took %v", 100*readsEach, o.loaded(), slowest)
}

func TestAWriterWithNoCacheLeavesTheTierFresh(t *testing.T) {
	t.Parallel()
	server, o, nodes := redistest.Start(t), newOrigin(), nodetest.Start(t, 1)
	reader := start(t, server.Client(), o, setup{nodes: nodes.Addrs()})
	writer, err := client.New(client.Config{App: "shop", Nodes: nodes.Addrs(), Logger: quiet})
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, writer.WaitReady(t.Context()))
	require.Zero(t, reader.get("k"))
	o.set("k", 1)
	require.NoError(t, writer.Invalidate(t.Context(), "k"))
	require.EqualValues(t, 1, reader.get("k"))
}
