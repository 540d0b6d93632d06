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
// is hot, every command that its master runs is counted, whoever sent it and whatever it is.
func TestFlashSale(t *testing.T) {
	const (
		key           = prefix + "on-sale"
		batch         = 50
		leastReads    = 60_000
		readsPerWrite = 20_000
		round         = 6 * time.Second // longer than any reply is kept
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

	deadline := time.Now().Add(patience)
	sell(func() bool {
		return !assert.True(t, time.Now().Before(deadline), "the key never turned hot") ||
			!slices.ContainsFunc(isHot, func(hot func(string) bool) bool { return !hot(key) })
	})
	cold, began := reads.Swap(0), time.Now()
	require.NoError(t, master.ConfigResetStat(t.Context()).Err())

	// A stall of the machine rightly sends reads to Redis. The sale then goes on, with those still counted.
	var s sale
	for s.reads == 0 || s.share() > 0.01 && s.lasted < 2*patience && !t.Failed() {
		end := time.Now().Add(round)
		sell(func() bool { return reads.Load() >= leastReads && time.Now().After(end) })
		s = sale{
			reads: int(reads.Load()), lasted: time.Since(began),
			heartbeats: calls(t, master, "hello") + calls(t, master, "cluster|info"),
			commands:   figure(t, master, "stats", `total_commands_processed:(\d+)`),
		}
		t.Logf("hot after %d reads; then %d reads in %v, for which the master ran %d commands (%.3f%%): %d heartbeats, and %d GETs",
			cold, s.reads, s.lasted.Round(time.Millisecond), s.commands, 100*float64(s.commands)/float64(s.reads), s.heartbeats, calls(t, master, "get"))
	}
	require.Positive(t, s.heartbeats)
	require.LessOrEqual(t, s.share(), 0.01)
}

// sale is what the master has done since the key turned hot. Its commands include the heartbeats.
type sale struct {
	reads, commands, heartbeats int
	lasted                      time.Duration
}

// share is the master's commands for each read. Heartbeats go by the clock, so on a machine that
// cannot offer a modest sale's rate, they count only for the time that these reads take at that rate.
func (s sale) share() float64 {
	const modestRate = 10_000
	pace := min(1, float64(s.reads)/s.lasted.Seconds()/modestRate)
	return (float64(s.commands-s.heartbeats) + pace*float64(s.heartbeats)) / float64(s.reads)
}
