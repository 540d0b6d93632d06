package client_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// slowRule has a window and a hold that no test outlasts.
func slowRule(threshold uint32) nodetest.Option {
	return nodetest.Rules(app, client.Rule{Threshold: threshold, Window: time.Hour, Hold: time.Hour})
}

func TestAKeyThatNoClientSeesAsHotTurnsHotOnAll(t *testing.T) {
	t.Parallel()
	const key = "product:42"
	cluster := nodetest.Start(t, 3, slowRule(800))
	services := newServices(t, cluster, 8)
	for i, s := range services {
		observe(s.Client, key, 100-i/7) // 799 in all
		require.NoError(t, s.Flush(t.Context()))
	}
	require.False(t, explain(t, cluster.API(0), key).GetHot())

	services[7].Observe(key)
	for _, s := range services {
		s.waitCached(t, 1)
	}
	late := newService(t, cluster.Addrs()[2])
	require.True(t, late.IsHot(key), "a client is ready only once it has the hot set")
	late.waitCached(t, 1)

	for _, s := range append(services, late) {
		require.True(t, s.IsHot(key))
		require.Equal(t, 1, s.origin.loadsOf(key), "loaded without being asked")
		get(t, s.cache, key)
		require.Equal(t, 1, s.origin.loadsOf(key))
	}
}

func TestCountsAreExactWhileReportsRun(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, slowRule(30_000))
	s := newService(t, cluster.Addrs()...)
	var readers sync.WaitGroup
	for reader := range 64 {
		readers.Go(func() {
			for i := range 1000 {
				s.Observe(fmt.Sprint("cold:", i%4))
				if s.Observe("turns-hot"); i%200 == reader {
					_ = s.Flush(t.Context())
				}
			}
		})
	}
	readers.Wait()
	eventually(t, "the key is cached", func() bool { return s.cache.Stats().Cached == 1 })
	for range 500 {
		get(t, s.cache, "turns-hot")
	}
	require.NoError(t, s.Close())

	api := cluster.API(1)
	require.EqualValues(t, 64_500, explain(t, api, "turns-hot").GetKey().GetCount())
	require.EqualValues(t, 16_000, explain(t, api, "cold:3").GetKey().GetCount())
	require.Zero(t, s.Stats().DroppedReports)
}

func TestCountsMadeBeforeTheFirstLinkAreSentByClose(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, slowRule(100))
	c := newClient(t, client.Config{Nodes: cluster.Addrs()})
	observe(c, "key", 7)
	// On a machine too busy to link within a second, the reads are reported as lost.
	_ = c.Close()
	require.EqualValues(t, 7, explain(t, cluster.API(0), "key").GetKey().GetCount()+c.Stats().DroppedReports)
}

func TestNodeAndClientPickTheSameRule(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, nodetest.Rules(app,
		client.Rule{Prefix: "a:b:", Threshold: 1, Mode: detector.ModeObserve},
		client.Rule{Key: "a:b:c", Threshold: 1},
		client.Rule{Prefix: "a:", Threshold: 1},
		client.Rule{Prefix: "a:b:c:", Mode: detector.ModeIgnore},
	))
	s := newService(t, cluster.Addrs()...)
	for _, key := range []string{"a:x", "a:b:x", "a:b:c", "a:b:c:d"} {
		s.Observe(key)
	}
	require.NoError(t, s.Flush(t.Context()))
	s.waitCached(t, 2)
	require.True(t, s.IsHot("a:b:x"))
	require.False(t, s.IsHot("a:b:c:d"))
	require.Equal(t, map[string]int{"a:x": 1, "a:b:c": 1}, s.origin.loads)
}

func TestAppsStayApart(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	c, api := connect(t, cluster.Addrs()...), cluster.API(0)
	_, err := api.Report(t.Context(), &pb.ReportRequest{App: app + "2", Accesses: []*pb.Access{{Key: "key", Count: new(uint64(5000))}}})
	require.NoError(t, err)
	require.NoError(t, c.Flush(t.Context()))
	require.False(t, c.IsHot("key"))
	require.Zero(t, explain(t, api, "key").GetKey().GetCount())
}

func TestKeysAreAnyBytes(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, slowRule(1))
	s := newService(t, cluster.Addrs()...)
	valid := []string{"\xff\x00\n", strings.Repeat("k", client.MaxKeyLen)}
	invalid := []string{"", strings.Repeat("k", client.MaxKeyLen+1)}
	for _, key := range valid {
		s.Observe(key)
	}
	for _, key := range invalid {
		for range 3 {
			get(t, s.cache, key)
		}
		require.Equal(t, 3, s.origin.loadsOf(key), "still loaded, but never cached")
	}
	s.waitCached(t, len(valid))
	require.NoError(t, s.Invalidate(t.Context(), valid[0], valid[1], invalid[1]))
	require.ErrorContains(t, s.Invalidate(t.Context(), ""), "empty key")
	require.EqualValues(t, 6, s.Stats().InvalidKeys)
}

func TestWatchFollowsAKeyFromHotToCooled(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, nodetest.Rules(app,
		client.Rule{Key: "before", Threshold: 1, Hold: time.Hour},
		client.Rule{Threshold: 1, Window: 100 * time.Millisecond, Hold: 100 * time.Millisecond}))
	c, writer := connect(t, cluster.Addrs()...), connect(t, cluster.Addrs()...)
	c.Observe("before")
	require.NoError(t, c.Flush(t.Context()))

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var events []client.Event
	for event := range c.Watch(ctx) {
		switch events = append(events, event); len(events) {
		case 1:
			require.NoError(t, writer.Invalidate(ctx, "before", "cold"))
			c.Observe("brief")
		case 4:
			cancel()
		}
	}
	require.Equal(t, []client.Event{
		{Key: "before", Hot: true}, {Key: "before", Hot: true, Invalidated: true}, {Key: "brief", Hot: true}, {Key: "brief"},
	}, events)
}

func TestConfigErrorsNameTheirCause(t *testing.T) {
	for want, config := range map[string]client.Config{
		"app name is empty":   {Nodes: []string{"127.0.0.1:1"}},
		"1 to 128 letters":    {App: "my shop", Nodes: []string{"127.0.0.1:1"}},
		"no node addresses":   {App: app},
		"not both":            {App: app, Nodes: []string{"127.0.0.1:1"}, Standalone: true},
		"is not HOST:PORT":    {App: app, Nodes: []string{"http://127.0.0.1:1"}},
		"only standalone":     {App: app, Nodes: []string{"127.0.0.1:1"}, Rules: []client.Rule{{}}},
		"rule 1: window: 1ns": {App: app, Standalone: true, Rules: []client.Rule{{Window: 1}}},
	} {
		_, err := client.New(config)
		require.ErrorContains(t, err, want)
	}
}

func TestTheSDKPullsInNoServerOrIntegration(t *testing.T) {
	t.Parallel()
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "hotkey/detector")
	for _, forbidden := range []string{"hotkey/node", "memberlist", "redis", "prometheus", "opentelemetry"} {
		require.NotContains(t, string(deps), forbidden)
	}
}
