package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/detector"
)

const (
	// The stream's keys go in groups, of which two are on their way at a time.
	streamGroup = 50
	// The stream's keys are numbered from here on, where a rule of their own matches them.
	firstOfStream = 10_000
)

// The stream's keys cool at once, as they must in a steady state, so that each
// costs us a second message. The single keys stay for about as long as it takes to time them.
var fanoutRules = []detector.Rule{
	{Window: time.Second, Hold: 500 * time.Millisecond},
	{Prefix: keys.Name(firstOfStream)[:keys.Len-4], Window: detector.MinWindow, Hold: time.Millisecond},
}

// broadcaster is one side of the row.
type broadcaster struct {
	name string
	// start starts a server and its receivers. They last for one turn, or the
	// idle ones would take processor time from the next side.
	start func(b *bench, a *arrivals) broadcast
	// Milliseconds to the last receiver; millions of deliveries a second; the
	// server's microseconds for each delivery.
	latency, rate, singleCPU, streamCPU report.Series
}

func fanoutRow(b *bench) {
	receivers, singles, streamed := size(b, 1000, 10), size(b, 50, 3), size(b, 16, 2)*streamGroup
	ours := &broadcaster{start: startSDKBroadcast}
	// Either client may be the faster, so the targets apply to both.
	peers := []*broadcaster{
		{name: "Redis PUBLISH, go-redis subscribers", start: redisBroadcast(subscribeGoRedis)},
		{name: "Redis PUBLISH, rueidis subscribers", start: redisBroadcast(subscribeRueidis)},
	}
	var sides []func(int)
	for _, side := range append(slices.Clone(peers), ours) {
		sides = append(sides, func(int) {
			a := newArrivals(firstOfStream-singles-1, 1+singles+streamed, receivers)
			running := side.start(b, a)
			turn := func() { side.turn(b, running, a, streamed) }
			if side == ours {
				b.Profile(turn)
			} else {
				turn()
			}
		})
	}
	b.interleave(sides...)

	for _, peer := range peers {
		b.Compare(report.Line{
			Work: fmt.Sprintf("One hot key to the last of %s clients, p99 of %d keys", report.Count(receivers), len(ours.latency)),
			Unit: "ms", Ours: ours.latency.P99(), Peer: peer.name, Theirs: peer.latency.P99(), Target: report.AtMostTimes(2),
		})
	}
	for _, peer := range peers {
		b.Compare(report.Line{
			Work: "Sustained key deliveries to them", Unit: "M/s", Ours: ours.rate.Median(),
			Peer: peer.name, Theirs: peer.rate.Median(), Target: report.AtLeastTimes(5),
		})
	}
	// The receivers share the server's cores, so they may be what bounds the rate.
	b.Compare(report.Line{
		Work: "the same, the server's CPU for each delivery", Unit: "µs", Ours: ours.streamCPU.Median(),
		Peer: "Redis PUBLISH", Theirs: min(peers[0].streamCPU.Median(), peers[1].streamCPU.Median()),
	})
	b.modelInput("Node CPU to deliver a lone hot key to one client", ours.singleCPU.Median(), "µs")
	b.modelInput("Node CPU to deliver one key of a stream to one client, and cool it", ours.streamCPU.Median(), "µs")
}

func (s *broadcaster) turn(b *bench, running broadcast, a *arrivals, streamed int) {
	perDelivery := func(into *report.Series, keys int, cpu time.Duration) {
		into.AddTime(cpu, time.Duration(keys*a.receivers)*time.Microsecond)
	}
	running.send(keys.Name(a.first)) // untimed: it shows that all receivers listen
	a.await(b, a.first)
	perDelivery(&s.singleCPU, firstOfStream-a.first-1, running.server.CPUDuring(func() {
		for id := range keys.Range(a.first+1, firstOfStream) {
			start := time.Now()
			running.send(keys.Name(id))
			s.latency.AddTime(a.await(b, id).Sub(start), time.Millisecond)
		}
	}))
	running.rest()

	end := firstOfStream + streamed
	perDelivery(&s.streamCPU, streamed, running.server.CPUDuring(func() {
		start := time.Now()
		for first := firstOfStream; first < end; first += streamGroup {
			var names []string
			for id := range keys.Range(first, first+streamGroup) {
				names = append(names, keys.Name(id))
			}
			running.send(names...)
			if first > firstOfStream {
				a.await(b, first-1)
			}
		}
		s.rate.Add(float64(streamed*a.receivers) / 1e6 / a.await(b, end-1).Sub(start).Seconds())
		running.rest()
	}))
	for id := range keys.Range(a.first, end) {
		require.Equal(b, a.receivers, a.reached(id), "receivers of %s", keys.Name(id))
	}
}
