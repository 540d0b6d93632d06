//go:build linux

package faults

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/history"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// Every read is cold, and in the full form they keep the origin 80% busy.
func TestAStalledOrigin(t *testing.T) {
	inParallel(t)
	const stall = 3 * time.Second
	tr := startTrial(t, trialConfig{keys: 1 << 30, reads: byForm(500, 800), deadline: 250 * time.Millisecond})
	time.Sleep(2 * time.Second)
	for _, s := range tr.services() {
		s.origin.stall(stall)
	}
	stalled := lasting(stall + byForm(5*time.Second, 12*time.Second))
	uncached, cached := tr.finish(stalled, tr.brokenLinks())

	require.Greater(t, len(failed(uncached.reads)), tr.reads, "the stall did no harm")
	for _, o := range cached {
		assert.Less(t, ratio(len(failed(o.reads)), len(failed(uncached.reads))), 1.1, "failed reads under %s", o.name)
		assert.Less(t, ratio(o.loads, uncached.loads), 1.02, "loads under %s", o.name)
		assert.Greater(t, ratio(len(o.writes), len(uncached.writes)), 0.9, "commits under %s", o.name)
		assertSlowerByUnder(t, roundTrips, o.writes, uncached.writes, o.name)
	}
}

const (
	// roundTrips is what an invalidation may add to a write.
	roundTrips = 50 * time.Millisecond
	// copiesWait is how long a delete waits for a silent master that may have a copy of its key.
	copiesWait = 100 * time.Millisecond
)

func assertSlowerByUnder(t *testing.T, extra time.Duration, writes, uncached []Call, name string) {
	t.Helper()
	if !testing.Short() {
		assert.Less(t, percentile(writes, 99), percentile(uncached, 99)+extra, "writes under %s", name)
	}
}

func tierKeys() int { return byForm(75, 200) }

// startTierTrial returns once Redis has nearly all the keys. A busy machine must
// not pass for a slow Redis, so the short form replaces the tier's default timeout.
func startTierTrial(t *testing.T, shortTimeout time.Duration, connect func() redis.UniversalClient) *trial {
	tr := startTrial(t, trialConfig{
		keys: tierKeys(), reads: 2 * tierKeys(), deadline: 10 * time.Second, redis: connect, redisTimeout: byForm(shortTimeout, 0),
	})
	time.Sleep(3 * time.Second)
	return tr
}

func TestADeadClusterWithHealthyRedis(t *testing.T) {
	inParallel(t)
	server := redistest.Start(t)
	tr := startTierTrial(t, 10*time.Second, func() redis.UniversalClient { return server.Client() })
	faults, killed := tr.brokenLinks(), now()
	tr.stop(syscall.SIGKILL, tr.nodes...)
	time.Sleep(time.Second) // writers wait briefly for a link that has just broken
	dead := lasting(outage())
	uncached, cached := tr.finish(dead, append(faults, history.Fault{Start: killed, End: dead.until}))

	for _, o := range cached {
		t.Logf("%s: the slowest write since the kill took %v", o.name, percentile(within(period{killed, dead.until}, o.service.writes), 100))
		assert.Empty(t, first(failed(o.reads)), "failed reads under %s", o.name)
		assert.Len(t, failed(o.writes), len(o.writes), "a dead cluster confirmed writes under %s", o.name)
		assert.Less(t, ratio(o.loads, len(o.writes)), 1.25, "loads for each write under %s", o.name)
		assertSlowerByUnder(t, roundTrips, o.writes, uncached.writes, o.name)
	}
}

// A fault of Redis is none of the cluster, so the strict form holds throughout.
func TestAFrozenRedisMaster(t *testing.T) {
	inParallel(t)
	servers := redistest.StartClusterWithReplicas(t)
	master := servers.Masters[0]
	needsMaster := map[string]bool{}
	for row := range tierKeys() {
		for _, key := range []string{rowKey(keepHotPrefix, row), rowKey(keepAllPrefix, row)} {
			needsMaster[key] = servers.Owner(servers.Slot(trialNamespace+":hk:"+key)) == master
		}
	}
	tr := startTierTrial(t, 1500*time.Millisecond, func() redis.UniversalClient { return servers.Client() })
	fault := during(func() {
		master.Freeze()
		time.Sleep(3 * time.Second)
		servers.Promote(master)
		time.Sleep(outage())
	})
	uncached, cached := tr.finish(fault, tr.brokenLinks())

	for _, o := range cached {
		own := where(o.writes, func(c Call) bool { return needsMaster[c.Key] })
		others := where(o.writes, func(c Call) bool { return !needsMaster[c.Key] })
		require.NotEmpty(t, failed(own), "the freeze did no harm")
		last := slices.MaxFunc(failed(own), func(a, b Call) int { return a.At.Compare(b.At) }).At.Sub(fault.from)
		t.Logf("%s: the master's keys: %d of %d writes unconfirmed, the last %v after the freeze, slowest %v; other keys: %d of %d, p99 %v",
			o.name, len(failed(own)), len(own), round(last), round(percentile(own, 100)), len(failed(others)), len(others), percentile(others, 99))
		assert.Empty(t, first(failed(o.reads)), "failed reads under %s", o.name)
		assert.Less(t, ratio(o.loads, uncached.loads), byForm(0.5, 1.0/3), "loads under %s", o.name)
		assert.Less(t, ratio(len(failed(own)), len(own)), 0.75, "unconfirmed writes of the master's keys under %s", o.name)
		assert.LessOrEqual(t, ratio(len(failed(others)), len(others)), byForm(0.05, 0), "unconfirmed writes of other keys under %s", o.name)
		assertSlowerByUnder(t, roundTrips+copiesWait, others, uncached.writes, o.name)
		if !testing.Short() {
			assert.Less(t, last, 6*time.Second, o.name)
			assert.Less(t, percentile(own, 100), 3*time.Second, o.name)
		}
	}
}
