package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
)

// allowRow times calls for keys that are all being limited, and what the limits cost between calls.
func allowRow(b *bench) {
	for _, limited := range size(b, []int{10, 900, 9000}, []int{10}) {
		b.Within(func() { compareAllow(b, limited) })
	}
}

func compareAllow(b *bench, limited int) {
	const perSecond = 10
	sequence, passes := keys.Zipf(limited, size(b, 1<<17, 1<<12)), size(b, 32, 1)
	cluster := b.StartCluster(clusterSize, []detector.Rule{{Window: longWindow, Threshold: detector.DefaultThreshold, Limit: detector.Limit{Count: perSecond}}})
	sdk, began := cluster.Clients(1)[0], time.Now()
	cluster.Heat(keyNames(limited)...)
	b.Await("the keys to turn hot", func() bool { return sdk.Stats().HotKeys == limited })

	var limiters sync.Map
	for _, key := range keyNames(limited) {
		limiters.Store(key, rate.NewLimiter(perSecond, perSecond))
	}
	ours := &reader{read: sdk.Allow}
	local := &reader{name: "x/time/rate in a sync.Map, which limits one process", read: func(key string) bool {
		limiter, _ := limiters.Load(key)
		return limiter.(*rate.Limiter).Allow()
	}}
	b.interleave(func(int) { b.Profile(func() { ours.turn(b, sequence, passes) }) }, func(int) { local.turn(b, sequence, passes) })

	admitted := b.rounds*passes*sequence.Len() - ours.failures
	require.Positive(b, admitted)
	require.LessOrEqual(b, float64(admitted), float64(limited*perSecond)*(1+time.Since(began).Seconds()), "calls that were admitted")
	b.Settle(sdk)
	pause := size(b, 2*wire.DemandInterval, wire.DemandInterval/10)
	var nodes time.Duration
	client := b.Self().CPUDuring(func() { nodes = nodesCPUDuring(cluster, func() { b.Sleep(pause) }) })

	count := report.Count(limited)
	b.Compare(ours.against(local, fmt.Sprintf("`Allow`, Zipf over %s limited keys", count), report.AtMostTimes(1)))
	b.modelInput(fmt.Sprintf("A client's CPU for %s limited keys, between calls", count), 1e3*client.Seconds()/pause.Seconds(), "ms/s")
	b.modelInput("The same on all nodes together", 1e3*nodes.Seconds()/pause.Seconds(), "ms/s")
}
