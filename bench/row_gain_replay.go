package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/detector"
)

const (
	valueBytes = 1024
	// gainTTL is the default of a client.Cache.
	gainTTL = 30 * time.Second
	// readsAtOnce is how many requests one client serves at a time.
	readsAtOnce = 16
	// flatOut is a rate that nothing reaches.
	flatOut = 1e9
)

// eagerRule caches all that is read often, where a workload's own rule only protects the origin.
var eagerRule = detector.Rule{Threshold: 30, Window: time.Minute}

// getter is how one client reads a key.
type getter func(ctx context.Context, key string) (string, error)

// replay is a workload over a Redis Cluster, which is the origin.
type replay struct {
	*bench
	workload
	masters []*rig.Redis
}

// outcome is what one way of caching cost.
type outcome struct {
	name                 string
	originReads, busiest int
	busiestCPU, took     time.Duration
	bytesPerClient       float64
}

// compareGains replays a workload once for each way of caching. Its figures are
// counts, which need no rounds.
func compareGains(b *bench, w workload) {
	r := replay{b, w, b.StartRedisCluster()}
	r.stock()
	ours, held := r.withHotkey("hotkey", w.rule)
	eager, _ := r.withHotkey(fmt.Sprintf("hotkey at %d in %v", eagerRule.Threshold, eagerRule.Window), eagerRule)
	held = max(1, held)
	outcomes := []outcome{
		r.measure("no local cache", r.direct),
		r.measure(fmt.Sprintf("otter, %s entries: our capacity", report.Count(cacheEntries)), r.otter(cacheEntries)),
		r.measure(fmt.Sprintf("otter, %s entries: as many as we held", report.Count(held)), r.otter(held)),
		r.measure(fmt.Sprintf("rueidis tracking, room for about %s entries", report.Count(cacheEntries)), r.tracking),
		ours,
	}
	require.Equal(b, len(w.reads), outcomes[0].originReads, "origin reads without a cache")

	rules, err := detector.Compile([]detector.Rule{w.rule})
	require.NoError(b, err)
	rule := rules.Match(w.reads[0])
	table := report.Table{
		Title: "What a user gains on " + w.title,
		Method: fmt.Sprintf("%s reads and no writes, dealt at random to %d clients, of %d-byte values in a Redis Cluster of three masters, with a TTL of %v. "+
			"They come at %s a second, and hotkey's threshold is %d in %v. "+
			"Memory is a client's live heap and stacks at the end, connections included.",
			report.Count(len(w.reads)), fleetSize, valueBytes, gainTTL, report.Count(w.rate), rule.Threshold, rule.Window),
		Header: []string{"Local cache", "Origin reads", "Of all reads", "Busiest shard's reads", "Its CPU", "Client memory", "Replayed in", "hotkey loses on"},
	}
	if w.long {
		table.Method += " To save time the peers run flat out, which favours them a little: more of their misses share a load."
	}
	for _, o := range append(outcomes, eager) {
		table.Add(o.name, report.Count(o.originReads), report.Figure(100*float64(o.originReads)/float64(len(w.reads)), "%"),
			report.Count(o.busiest), report.Figure(o.busiestCPU.Seconds(), "s"), report.Figure(o.bytesPerClient/(1<<20), "MiB"),
			report.Figure(o.took.Seconds(), "s"), ours.lossesTo(o))
	}
	b.Also(table)
}

func (o outcome) lossesTo(other outcome) string {
	var losses []string
	if o.originReads > other.originReads {
		losses = append(losses, "origin reads")
	}
	if o.busiest > other.busiest {
		losses = append(losses, "busiest shard")
	}
	if o.bytesPerClient > other.bytesPerClient {
		losses = append(losses, "memory")
	}
	return strings.Join(losses, ", ")
}

// stock gives every key a value.
func (r replay) stock() {
	c, value := r.masters[0].Rueidis(0), strings.Repeat("v", valueBytes)
	for names := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(r.reads))), rig.BatchSize) {
		var commands rueidis.Commands
		for _, key := range names {
			commands = append(commands, c.B().Set().Key(key).Value(value).Build())
		}
		require.NoError(r, rig.Pipeline(r.Context(), c, commands))
	}
}

// measure replays the reads on a new fleet of a peer.
func (r replay) measure(name string, newClient func() getter) (o outcome) {
	rate := float64(r.rate)
	if r.long {
		rate = flatOut
	}
	r.Within(func() {
		before := rig.LiveMemory()
		var fleet []getter
		for range fleetSize {
			fleet = append(fleet, newClient())
		}
		o = r.play(name, fleet, rate, before)
	})
	return o
}

// play replays the reads at a rate. The fleet's memory is what has come since memoryBefore.
func (r replay) play(name string, fleet []getter, rate, memoryBefore float64) outcome {
	gets, cpu := make([]int, len(r.masters)), make([]time.Duration, len(r.masters))
	for i, master := range r.masters {
		gets[i], cpu[i] = master.Calls("get"), master.CPU()
	}
	start := time.Now()
	require.NoError(r, r.deal(fleet, rate))
	o := outcome{name: name, took: time.Since(start)}
	for i, master := range r.masters {
		reads := master.Calls("get") - gets[i]
		if o.originReads += reads; reads > o.busiest {
			o.busiest, o.busiestCPU = reads, master.CPU()-cpu[i]
		}
	}
	o.bytesPerClient = (rig.LiveMemory() - memoryBefore) / float64(len(fleet))
	runtime.KeepAlive(fleet)
	return o
}

func (r replay) deal(fleet []getter, rate float64) error {
	readers, ctx := errgroup.WithContext(r.Context())
	queues := make([]chan string, len(fleet))
	for i, get := range fleet {
		queues[i] = make(chan string, 4*readsAtOnce)
		for range readsAtOnce {
			readers.Go(func() error {
				for key := range queues[i] {
					value, err := get(ctx, key)
					if err != nil {
						return err
					}
					if len(value) != valueBytes {
						return fmt.Errorf("a read returned %d bytes", len(value))
					}
				}
				return nil
			})
		}
	}
	random := keys.Random(3)
	rig.Pace(ctx, len(r.reads), rate, func(i int) {
		select {
		case queues[random.IntN(len(queues))] <- r.reads[i]:
		case <-ctx.Done():
		}
	})
	for _, queue := range queues {
		close(queue)
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	return r.Context().Err()
}
