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

// The streams' keys are numbered from here on, where a rule of their own matches them.
const firstOfStream = 10_000

// stream is keys that go in groups, of which two are on their way at a time. With small groups
// the cost of a write to each receiver decides, and with large ones the cost of a key.
type stream struct{ group, groups int }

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
	// Milliseconds to the last receiver, and the server's microseconds for each delivery.
	latency, singleCPU report.Series
	// For each stream: millions of deliveries a second, and the server's microseconds for each.
	rate, streamCPU [2]report.Series
}

func fanoutRow(b *bench) {
	receivers, singles := size(b, 1000, 10), size(b, 50, 3)
	streams := size(b, [2]stream{{50, 16}, {500, 10}}, [2]stream{{5, 2}, {50, 2}})
	streamed := streams[0].group*streams[0].groups + streams[1].group*streams[1].groups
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
			turn := func() { side.turn(b, running, a, streams) }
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
		}, report.Line{Work: "the same, median", Unit: "ms", Ours: ours.latency.Median(), Peer: peer.name, Theirs: peer.latency.Median()})
	}
	for i, stream := range streams {
		for _, peer := range peers {
			b.Compare(report.Line{
				Work: fmt.Sprintf("Sustained key deliveries to them, %s keys on their way", report.Count(2*stream.group)), Unit: "M/s", Ours: ours.rate[i].Median(),
				Peer: peer.name, Theirs: peer.rate[i].Median(), Target: report.AtLeastTimes(2),
			})
		}
		// The receivers share the server's cores, so they may be what bounds the rate.
		b.Compare(report.Line{
			Work: "the same, the server's CPU for each delivery", Unit: "µs", Ours: ours.streamCPU[i].Median(),
			Peer: "Redis PUBLISH", Theirs: min(peers[0].streamCPU[i].Median(), peers[1].streamCPU[i].Median()), Target: report.AtMostTimes(0.25),
		})
	}
	b.modelInput("Node CPU to deliver a lone hot key to one client", ours.singleCPU.Median(), "µs")
	b.modelInput("Node CPU to deliver one key of a stream to one client, and cool it", ours.streamCPU[1].Median(), "µs")
}

func (s *broadcaster) turn(b *bench, running broadcast, a *arrivals, streams [2]stream) {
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

	end := firstOfStream
	for i, stream := range streams {
		first, streamed := end, stream.group*stream.groups
		end += streamed
		perDelivery(&s.streamCPU[i], streamed, running.server.CPUDuring(func() {
			s.rate[i].Add(float64(streamed*a.receivers) / 1e6 / stream.send(b, running.send, a, first).Seconds())
			running.rest()
		}))
	}
	for id := range keys.Range(a.first, end) {
		require.Equal(b, a.receivers, a.reached(id), "receivers of %s", keys.Name(id))
	}
}

// send sends the keys from first on, and returns how long they took to reach all receivers.
func (s stream) send(b *bench, send func(names ...string), a *arrivals, first int) time.Duration {
	start, next := time.Now(), first
	for range s.groups {
		if send(namesFrom(next, s.group)...); next > first {
			a.await(b, next-1)
		}
		next += s.group
	}
	return a.await(b, next-1).Sub(start)
}

func namesFrom(first, n int) (names []string) {
	for id := range keys.Range(first, first+n) {
		names = append(names, keys.Name(id))
	}
	return names
}
