package main

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
)

// memoryRow takes memory as the growth of RSS since the server was empty, read
// at the end of each turn of traffic, when garbage has had no pause to go.
func memoryRow(b *bench) {
	few, many := size(b, 1_000_000, 2_000), size(b, 10_000_000, 20_000)
	entries := size(b, 5_000_000, 10_000)

	// Redis takes most of the row's time to fill, so one server passes through both sizes.
	redisBytes := map[int]float64{}
	b.Within(func() {
		redis := b.StartRedis()
		empty, filled := redis.RSS(), 0
		for _, live := range []int{few, many} {
			redis.Feed(keys.Range(filled, live), longWindow)
			redis.Feed(keys.Uniform(0, live, entries/10), longWindow)
			redisBytes[live], filled = (redis.RSS()-empty)/float64(live), live
			require.EqualValues(b, live, redis.Admin.DBSize(b.Context()).Val())
		}
	})

	type table struct {
		live       int
		node       *fedNode
		bytes, cpu report.Series
	}
	small, large := &table{live: few}, &table{live: many}
	side := func(t *table) func(int) {
		t.node = startFedNode(b, "--memory", "1GiB")
		empty := t.node.RSS()
		t.node.feed(keys.Range(0, t.live))
		return func(round int) {
			b.Profile(func() {
				t.cpu.Add(float64(t.node.feed(keys.Uniform(round, t.live, entries))) / float64(entries))
				t.bytes.Add((t.node.RSS() - empty) / float64(t.live))
			})
		}
	}
	b.interleave(side(small), side(large))

	small.node.requireAllCounted(few)
	large.node.requireAllCounted(many)
	for _, t := range []*table{small, large} {
		b.Compare(report.Line{
			Work: fmt.Sprintf("Node memory for each of %s keys", report.Count(t.live)), Unit: "B", Ours: t.bytes.Median(),
			Peer: "Redis with the same counters", Theirs: redisBytes[t.live], Target: report.AtMost(100),
		})
	}
	b.Compare(report.Line{
		Work: fmt.Sprintf("Node CPU for each entry, at %s keys", report.Count(many)), Unit: "ns", Ours: large.cpu.Median(),
		Peer: "itself at " + report.Count(few), Theirs: small.cpu.Median(), Target: report.AtMostTimes(1.5),
	})
}
