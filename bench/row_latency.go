package main

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	fleetReadRate = 20_000
	periodicFlush = 500 * time.Millisecond
)

// A lane is a share of the fleet's reads, which goes to one new key after another.
type lane struct {
	rate int
	// Most keys get no read after the one that crosses the threshold, which is the
	// hardest case for both sides. The others are read until they are hot.
	readsOn bool
}

var lanes = []lane{{8000, false}, {4000, false}, {4000, true}, {2000, false}, {1000, true}, {1000, false}}

// latencies are in milliseconds.
type latencies struct{ all, readOn report.Series }

func latencyRow(b *bench) {
	reads := size(b, 4*fleetReadRate, fleetReadRate/2)
	keysPerTurn := reads/detector.DefaultThreshold + len(lanes)
	var ours, theirs latencies
	side := func(cluster *rig.Cluster, seed string, into *latencies) func(int) {
		clients := cluster.ClientsVia(seed, fleetSize)
		keepBusy(b, clients)
		return func(round int) {
			hot := newArrivals(round*keysPerTurn, keysPerTurn, fleetSize)
			hot.watch(b, clients)
			crossThresholds(b, clients, hot, reads, into)
			for _, sdk := range clients { // without a flush, which would disturb the period
				require.Zero(b, sdk.Stats().DroppedReports)
			}
		}
	}
	direct, proxied := b.StartCluster(clusterSize, nil), b.StartCluster(clusterSize, nil)
	ourTurn := side(direct, direct.Nodes[0].GRPC, &ours)
	theirTurn := side(proxied, peer.StartPeriodic(b.Rig, proxied, periodicFlush), &theirs)
	b.Sleep(periodicFlush) // until all clients are busy
	b.interleave(func(round int) { b.Profile(func() { ourTurn(round) }) }, theirTurn)

	require.Greater(b, theirs.all.P99(), float64(periodicFlush.Milliseconds())/10, "the baseline did not wait for its period")
	baseline := fmt.Sprintf("itself with only a %v periodic flush", periodicFlush)
	b.Compare(
		report.Line{
			Work: fmt.Sprintf("From the read that crosses the threshold to hot on all %d clients, %s reads a second, p99 of %d keys", fleetSize, report.Count(fleetReadRate), len(ours.all)),
			Unit: "ms", Ours: ours.all.P99(), Peer: baseline, Theirs: theirs.all.P99(), Target: report.AtMostTimes(1.0 / 100),
		},
		report.Line{Work: "the same, median", Unit: "ms", Ours: ours.all.Median(), Peer: baseline, Theirs: theirs.all.Median()},
		report.Line{
			Work: fmt.Sprintf("the same, median of the %d keys whose reads go on past the threshold", len(ours.readOn)),
			Unit: "ms", Ours: ours.readOn.Median(), Peer: baseline, Theirs: theirs.readOn.Median(),
		},
	)
}

// keepBusy has each client read a cold key now and then, from a random moment on.
// Their reports so keep a period, each at its own phase; an idle client would report at once.
func keepBusy(b *bench, clients []*client.Client) {
	for i, sdk := range clients {
		b.Go(func(ctx context.Context) {
			for pause := clock.Between(0, periodicFlush); clock.Sleep(ctx, pause); pause = periodicFlush / 10 {
				sdk.Observe(fmt.Sprintf("background:%09d", i))
			}
		})
	}
}

// crossThresholds deals reads at random to lanes and clients, and times each key that reaches the threshold.
func crossThresholds(b *bench, clients []*client.Client, hot *arrivals, reads int, into *latencies) {
	type climb struct {
		lane
		id, reads int
		crossed   time.Time
	}
	var climbs []*climb
	begin := func(l lane) *climb {
		climbs = append(climbs, &climb{lane: l, id: hot.first + len(climbs)})
		return climbs[len(climbs)-1]
	}
	var current []*climb
	var lots []int // one for each thousand reads a second of a lane
	for i, l := range lanes {
		current = append(current, begin(l))
		for range l.rate / 1000 {
			lots = append(lots, i)
		}
	}
	random := keys.Random(hot.first)
	rig.Pace(b.Context(), reads, fleetReadRate, func(int) {
		i := lots[random.IntN(len(lots))]
		c := current[i]
		if c.reads++; c.reads == detector.DefaultThreshold {
			require.Zero(b, hot.reached(c.id), "clients on which a key was hot too soon")
			c.crossed = time.Now()
		}
		clients[random.IntN(len(clients))].Observe(keys.Name(c.id))
		if c.reads >= detector.DefaultThreshold && (!c.readsOn || hot.reached(c.id) == len(clients)) {
			current[i] = begin(c.lane)
		}
	})
	for _, c := range climbs {
		if c.crossed.IsZero() {
			continue
		}
		took := hot.await(b, c.id).Sub(c.crossed)
		if into.all.AddTime(took, time.Millisecond); c.readsOn {
			into.readOn.AddTime(took, time.Millisecond)
		}
	}
}
