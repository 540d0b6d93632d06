package report

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/hold"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/ring"
)

func TestWhenAReadIsReported(t *testing.T) {
	const key, interval, gap = "product:7", 50 * time.Millisecond, 2 * time.Millisecond
	const ignored = "session:1"
	rules, err := detector.Compile([]detector.Rule{{Prefix: "session:", Mode: detector.ModeIgnore}})
	require.NoError(t, err)
	for name, test := range map[string]struct {
		reads, ignoredReads       int
		awaitedBefore, awaitedNow bool
		after                     time.Duration
	}{
		"a few reads":                    {reads: 15, after: interval},
		"a large part of the threshold":  {reads: 16, after: gap},
		"a key that is awaited":          {reads: 1, awaitedBefore: true, after: gap},
		"a key that comes to be awaited": {reads: 1, awaitedNow: true, after: gap},
		"beside many of an ignored key":  {reads: 1, ignoredReads: detector.DefaultThreshold, after: interval},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				router := fleet.NewRouter(clock.New(), rules)
				link := fleet.NewLink(ctx, clock.New(), hold.NewTable(), nil, nil)
				router.Show(link, &lease.View{})
				pace := func(awaits bool) {
					p := fleet.Pace{Clients: 8, Interval: interval, EarlyGap: gap, EarlyShare: 0.25 / 8}
					if awaits {
						p.Awaited = []uint64{ring.Hash(key)}
					}
					router.SetPace(link, p)
				}
				// With no owner, each report comes back as unsent.
				reports := make(chan []detector.Access, 1)
				r := New(router, func(report []detector.Access) { reports <- report })
				pace(test.awaitedBefore)
				go r.Run(ctx)
				for range 2 { // past the start, and past the pace's own signal
					r.Count(ring.Hash("other"), "other")
					<-reports
				}

				start := time.Now()
				for range test.reads {
					r.Count(ring.Hash(key), key)
				}
				for range test.ignoredReads {
					r.Count(ring.Hash(ignored), ignored)
				}
				if test.awaitedNow {
					pace(true)
				}
				require.Equal(t, []detector.Access{{Key: key, Count: uint32(test.reads)}}, <-reports)
				require.Equal(t, test.after, time.Since(start))
			})
		})
	}
}
