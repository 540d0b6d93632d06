//go:build linux

package faults

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/testkit/history"
)

const (
	trialWrites    = 20 // a second
	trialInstances = 2
	trialNamespace = "trial"
)

// trial sends the same traffic, at the same moments, through a service with no
// cache and through one with each kind. Each has an origin of its own.
type trial struct {
	*cluster
	trialConfig
	started     time.Time
	uncached    *service
	cached      []*service
	stopTraffic func()
}

type trialConfig struct {
	keys, reads int // reads are a second, over all keys alike
	// deadline is that of each read and commit.
	deadline time.Duration
	// redis, unless it is nil, gives each cache a tier.
	redis        func() redis.UniversalClient
	redisTimeout time.Duration
}

// service is an application's instances, and what its callers saw.
type service struct {
	name, prefix string
	origin       *origin
	instances    []instance

	mu sync.Mutex
	// writes are those that committed. They fail if they are unconfirmed.
	reads, writes []Call
}

type instance struct {
	get        func(context.Context, string) (int64, error)
	invalidate func(context.Context, ...string) error
	log        *history.Log
}

func startTrial(t *testing.T, config trialConfig) *trial {
	tr := &trial{cluster: newCluster(t), trialConfig: config, uncached: &service{name: "no cache", origin: newOrigin()}}
	tr.uncached.instances = []instance{{tr.uncached.origin.load, func(context.Context, ...string) error { return nil }, history.New("")}}
	tr.cached = []*service{tr.newService("KeepHot", keepHotPrefix, client.KeepHot), tr.newService("KeepAll", keepAllPrefix, client.KeepAll)}

	tr.started = now()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	tr.stopTraffic = func() { cancel(); running.Wait() }
	t.Cleanup(tr.stopTraffic)
	running.Go(func() { tr.offer(ctx, config.reads, (*service).read) })
	running.Go(func() { tr.offer(ctx, trialWrites, (*service).write) })
	return tr
}

func (tr *trial) newService(name, prefix string, keep client.Keep) *service {
	s := &service{name: name, prefix: prefix, origin: newOrigin()}
	for i := range trialInstances {
		id := fmt.Sprint(name, i)
		config := client.CacheConfig[int64]{Prefix: prefix, Keep: keep, Load: s.origin.load, TTL: endlessTTL}
		if tr.redis != nil {
			log := slog.New(slog.NewTextHandler(openLog(tr.t, id+"-tier"), nil))
			tier, err := redistier.New[int64](tr.redis(), redistier.Config{Namespace: trialNamespace, TTL: endlessTTL, Timeout: tr.redisTimeout, Logger: log})
			require.NoError(tr.t, err)
			config.Tiers = []client.Tier[int64]{tier}
		}
		cache, err := client.NewCache(tr.connect(id), config)
		require.NoError(tr.t, err)
		s.instances = append(s.instances, instance{cache.Get, cache.Invalidate, history.New(id)})
	}
	return s
}

func (tr *trial) services() []*service { return append([]*service{tr.uncached}, tr.cached...) }

// offer starts calls at a steady rate, however slowly they return.
func (tr *trial) offer(ctx context.Context, rate int, step func(*service, context.Context, instance, string)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	gap := time.Second / time.Duration(rate)
	for due := now(); clock.Sleep(ctx, due.Sub(now())); due = due.Add(gap) {
		row, nth := rand.N(tr.keys), rand.N(trialInstances)
		for _, s := range tr.services() {
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), tr.deadline)
				defer cancel()
				step(s, ctx, s.instances[nth%len(s.instances)], rowKey(s.prefix, row))
			})
		}
	}
}

func rowKey(prefix string, row int) string { return fmt.Sprint(prefix, "row:", row) }

func (s *service) read(ctx context.Context, on instance, key string) {
	start := now()
	version, err := on.get(ctx, key)
	if s.record(&s.reads, Moment{key, start}, err); err == nil {
		on.log.Read(key, version, start)
	}
}

func (s *service) write(ctx context.Context, on instance, key string) {
	start := now()
	version, err := s.origin.commit(ctx, key)
	if err != nil {
		return
	}
	err = on.invalidate(context.WithoutCancel(ctx), key)
	on.log.Invalidated(key, version, now(), err)
	s.record(&s.writes, Moment{key, start}, err)
}

func (s *service) record(calls *[]Call, start Moment, err error) {
	call := Call{start, now().Sub(start.At), err != nil}
	s.mu.Lock()
	defer s.mu.Unlock()
	*calls = append(*calls, call)
}

// brokenLinks returns the faults that the machine has caused so far.
func (tr *trial) brokenLinks() []history.Fault {
	return tr.relinks(tr.started, len(tr.cached)*trialInstances)
}

// outcome is what a service did in a period.
type outcome struct {
	*service
	loads         int
	reads, writes []Call
}

// finish stops the traffic, checks for stale reads, and returns what happened in a period.
func (tr *trial) finish(p period, faults []history.Fault) (uncached outcome, cached []outcome) {
	tr.t.Helper()
	tr.stopTraffic()
	outcomes := each(tr.services(), func(s *service) outcome {
		s.origin.mu.Lock()
		defer s.origin.mu.Unlock()
		return outcome{s, len(within(p, s.origin.loads)), within(p, s.reads), within(p, s.writes)}
	})
	for _, o := range outcomes {
		require.NotEmpty(tr.t, o.writes, o.name)
		tr.t.Logf("%s: %d reads, %d failed, p99 %v; %d loads; %d writes, %d unconfirmed, median %v, p99 %v",
			o.name, len(o.reads), len(failed(o.reads)), percentile(o.reads, 99), o.loads,
			len(o.writes), len(failed(o.writes)), percentile(o.writes, 50), percentile(o.writes, 99))
		stale := history.Check(each(o.instances, func(i instance) *history.Log { return i.log }), faults...).Stale
		assert.Empty(tr.t, first(stale), "%d stale reads under %s", len(stale), o.name)
	}
	return outcomes[0], outcomes[1:]
}
