package compat_test

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

// TestFlashSale gives each of five services a proxy of its own, which keeps only hot keys. Once the key
// is hot, every command that its master runs is counted, whoever sent it and whatever it is. It runs
// alone, since the proxies' own commands go by the clock, and fewer reads would make their share larger.
func TestFlashSale(t *testing.T) {
	const (
		key           = prefix + "on-sale"
		batch         = 50
		leastReads    = 60_000
		readsPerWrite = 20_000
		leastTime     = 6 * time.Second // longer than any reply is kept
	)
	nodes := nodetest.Start(t, 3, nodetest.Rules(app, detector.Rule{Threshold: 200}))
	servers := redistest.StartCluster(t)
	master := servers.Owner(servers.Slot(key)).Client()
	require.NoError(t, master.Set(t.Context(), key, 0, 0).Err())

	var services []driver
	var isHot []func(string) bool
	for _, name := range []string{"go-redis-resp3", "rueidis", "redis-py", "ioredis-resp3", "node-redis-resp3"} {
		if !installed(t, name) {
			continue
		}
		s := startSidecar(t, nodes.Addrs(), redisproxy.Config{Redis: servers.Addrs()[:1]})
		services, isHot = append(services, libraries[name].start(t, s.as(target{Topology: cluster}))), append(isHot, s.client.IsHot)
	}
	// Each service reads alone and in pipelines by turns, and now and then changes the price.
	var reads atomic.Int64
	sell := func(over func() bool) {
		var running sync.WaitGroup
		for _, service := range services {
			running.Go(func() {
				for first := true; first || !over() && !t.Failed(); first = false {
					_, err := service("get", key)
					assert.NoError(t, err)
					values, err := service("pipeline", slices.Repeat([]string{key}, batch-1)...)
					assert.NoError(t, err)
					assert.NotContains(t, values, "")
					if n := reads.Add(batch); n%readsPerWrite == 0 {
						_, err = service("set", key, strconv.FormatInt(n, 10))
						assert.NoError(t, err)
					}
				}
			})
		}
		running.Wait()
	}
	commands := func() int { return figure(t, master, "stats", `total_commands_processed:(\d+)`) }

	deadline := time.Now().Add(patience)
	sell(func() bool {
		return !assert.True(t, time.Now().Before(deadline), "the key never turned hot") ||
			!slices.ContainsFunc(isHot, func(hot func(string) bool) bool { return !hot(key) })
	})
	cold, commandsBefore, getsBefore, began := reads.Swap(0), commands(), gets(t, master), time.Now()
	sell(func() bool { return reads.Load() >= leastReads && time.Since(began) > leastTime })
	served := commands() - commandsBefore

	t.Logf("hot after %d reads; then %d reads in %v, for which the master ran %d commands (%.3f%%), %d of them GET",
		cold, reads.Load(), time.Since(began).Round(time.Millisecond), served, 100*float64(served)/float64(reads.Load()), gets(t, master)-getsBefore)
	require.Positive(t, served)
	require.LessOrEqual(t, int64(served), reads.Load()/100)
}
