package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
)

// The first keys are hot, and the rest are not.
const proxyHotKeys, proxyColdKeys = 100, 100_000

// relaying is a Redis, and the programs that can stand before it.
type relaying struct {
	*bench
	redis                           *rig.Redis
	value                           string
	direct, ours, nutcracker, relay endpoint
}

type endpoint struct {
	rig.Process
	address string
}

func startRelaying(b *bench, redis *rig.Redis, valueSize, keyCount int) *relaying {
	r := &relaying{bench: b, redis: redis, value: strings.Repeat("v", valueSize)}
	if r.direct = (endpoint{r.redis.Process, r.redis.Addr}); redis.TLS == nil { // neither of these has TLS
		r.nutcracker.Process, r.nutcracker.address = peer.StartNutcracker(b.Rig, r.redis.Addr)
		r.relay.Process, r.relay.address = peer.StartRelay(b.Rig, r.redis.Addr)
	}
	cluster := b.StartCluster(clusterSize, longRule)
	r.ours.Process, r.ours.address = cluster.StartProxy(r.redis)

	pipe := r.redis.Admin.Pipeline()
	var hot []string
	for id := range keyCount {
		if pipe.Set(b.Context(), keys.Name(id), r.value, 0); id < min(proxyHotKeys, keyCount/4) {
			hot = append(hot, keys.Name(id))
		}
	}
	_, err := pipe.Exec(b.Context())
	require.NoError(b, err)
	cluster.Heat(hot...)
	warm := b.DialReaders(r.ours.address, redis.TLS, 1, r.value)
	b.Await("the proxy to cache the hot keys", func() bool {
		before := r.redis.Calls("get")
		warm.Get(len(hot), 1, func(n int) int { return n })
		return r.redis.Calls("get") == before
	})
	return r
}

// load is some reading, the same for every side.
type load struct {
	conns, commands, depth int
	id                     func(n int) int
}

// over returns the load that reads so many keys in turn.
func (l load) over(first, count int) load {
	l.id = func(n int) int { return first + n%count }
	return l
}

// turn returns a side's turn at a load, which records its CPU for each command, and checks what share reached Redis.
func (r *relaying) turn(s endpoint, l load, hits bool, into *report.Series) func(int) {
	return func(int) {
		readers := r.DialReaders(s.address, r.redis.TLS, l.conns, r.value)
		readers.Get(2, 1, l.id)
		before, commands := r.redis.Calls("get"), 0
		cpu := s.CPUDuring(func() { commands = readers.Get(max(1, l.commands/l.conns/l.depth), l.depth, l.id) })
		into.Add(float64(cpu) / float64(time.Microsecond) / float64(commands))
		if reached := r.redis.Calls("get") - before; !hits {
			require.Equal(r, commands, reached, "reads that reached Redis")
		} else if !r.quick {
			require.Less(r, reached, commands/100, "reads that reached Redis")
		}
	}
}

// proxyTargets are those of a hit, and of a read that passes through, beside each peer.
type proxyTargets struct{ hitRedis, hitNutcracker, passRelay, passNutcracker report.Target }

// compare measures hits of so many hot keys, and reads of so many cold ones.
func (r *relaying) compare(how string, l load, hot, cold int, targets proxyTargets) {
	hotLoad, coldLoad := l.over(0, hot), l.over(hot, cold)
	var hit, pass, redis, nutcracker, relay report.Series
	r.interleave(
		r.turn(r.ours, hotLoad, true, &hit), r.turn(r.ours, coldLoad, false, &pass), r.turn(r.direct, hotLoad, false, &redis),
		r.turn(r.nutcracker, coldLoad, false, &nutcracker), r.turn(r.relay, coldLoad, false, &relay),
	)
	line := func(work string, ours report.Series, peer string, theirs report.Series, target report.Target) report.Line {
		return report.Line{Work: work, Unit: "µs", Ours: ours.Median(), Peer: peer, Theirs: theirs.Median(), Target: target}
	}
	r.Compare(
		line("CPU for a hit through the proxy, "+how, hit, "Redis itself", redis, targets.hitRedis),
		line("the same", hit, "nutcracker", nutcracker, targets.hitNutcracker),
		line("CPU for a read that passes through, "+how, pass, "a bare Go relay", relay, targets.passRelay),
		line("the same", pass, "nutcracker", nutcracker, targets.passNutcracker),
	)
}

func proxyRow(b *bench) {
	cold := size(b, proxyColdKeys, 1000)
	r := startRelaying(b, b.StartRedis(), 100, proxyHotKeys+cold)
	r.compare("alone", load{conns: 50, commands: size(b, 100_000, 200), depth: 1}, proxyHotKeys, cold,
		proxyTargets{hitRedis: report.AtMostTimes(1), passRelay: report.AtMostTimes(1.25)})
	const depth = 16
	r.compare(fmt.Sprint("in pipelines of ", depth), load{conns: 50, commands: size(b, 800_000, 1600), depth: depth}, proxyHotKeys, cold,
		proxyTargets{hitRedis: report.AtMostTimes(0.75), hitNutcracker: report.AtMostTimes(0.2), passNutcracker: report.AtMostTimes(0.5)})
}

// proxyWideRow has the loads that the proxy was not tuned for.
func proxyWideRow(b *bench) {
	b.Within(func() {
		const hot, cold = 8, 24
		startRelaying(b, b.StartRedis(), 1<<20, hot+cold).compare("with values of 1 MiB", load{conns: 8, commands: size(b, 1200, 8), depth: 1}, hot, cold, proxyTargets{})
	})
	conns, cold := size(b, 5000, 100), size(b, proxyColdKeys, 1000)
	startRelaying(b, b.StartRedis(), 100, proxyHotKeys+cold).compare("on "+report.Count(conns)+" connections", load{conns: conns, commands: 20 * conns, depth: 1},
		proxyHotKeys, cold, proxyTargets{})
}

// proxyTLSRow has TLS on both sides of the proxy.
func proxyTLSRow(b *bench) {
	cold := size(b, proxyColdKeys, 1000)
	r := startRelaying(b, b.StartRedisTLS(), 100, proxyHotKeys+cold)
	line := func(work string, ours, theirs report.Series) report.Line {
		return report.Line{Work: "CPU in the proxy with TLS, " + work, Unit: "µs", Ours: ours.Median(), Peer: "Redis itself with TLS", Theirs: theirs.Median()}
	}
	for _, l := range []load{{conns: 50, commands: size(b, 50_000, 200), depth: 1}, {conns: 50, commands: size(b, 400_000, 1600), depth: 16}} {
		var hit, pass, redis report.Series
		hotLoad := l.over(0, proxyHotKeys)
		r.interleave(r.turn(r.ours, hotLoad, true, &hit), r.turn(r.ours, l.over(proxyHotKeys, cold), false, &pass), r.turn(r.direct, hotLoad, false, &redis))
		r.Compare(line(fmt.Sprint("a hit in pipelines of ", l.depth), hit, redis), line("a read that passes through, likewise", pass, redis))
	}
	connect := func(s endpoint, into *report.Series) func(int) {
		return func(int) {
			conns := size(b, 200, 5)
			cpu := s.CPUDuring(func() { r.DialReaders(s.address, r.redis.TLS, conns, r.value).Get(1, 1, func(int) int { return 0 }) })
			into.AddTime(cpu/time.Duration(conns), time.Microsecond)
		}
	}
	var ours, redis report.Series
	r.interleave(connect(r.ours, &ours), connect(r.direct, &redis))
	r.Compare(line("a new connection, which is two handshakes", ours, redis))
}
