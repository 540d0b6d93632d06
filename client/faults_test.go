package client_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/race"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// watchCooling returns a function that lists the keys that have cooled on a client.
func watchCooling(t *testing.T, c *client.Client) func() []string {
	t.Helper()
	var (
		mu     sync.Mutex
		cooled []string
	)
	go func() {
		for event := range c.Watch(t.Context()) {
			if !event.Hot {
				mu.Lock()
				cooled = append(cooled, event.Key)
				mu.Unlock()
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(cooled)
	}
}

func waitHotKeys(t *testing.T, api pb.HotKeyServiceClient, count int) {
	t.Helper()
	eventually(t, "the owners hold all hot keys", func() bool {
		list, err := api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: app})
		unowned := func(key *pb.KeyCount) bool { return key.GetHotFor() == nil }
		return err == nil && len(list.GetKeys()) == count && !slices.ContainsFunc(list.GetKeys(), unowned)
	})
}

func TestNoChangeOfMembershipCoolsAKey(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*nodetest.Cluster){
		"a crash":         func(c *nodetest.Cluster) { c.Kill(1); c.WaitReady(); c.Restart(1) },
		"a quick restart": func(c *nodetest.Cluster) { c.Kill(1); c.Restart(1) },
		"a graceful stop": func(c *nodetest.Cluster) { c.Stop(1) },
		"a removal":       func(c *nodetest.Cluster) { c.Remove(1) },
		"growth":          func(c *nodetest.Cluster) { c.Add(); c.Add() },
		"a new address": func(c *nodetest.Cluster) {
			c.Kill(1)
			c.Restart(1, func(config *node.Config) { config.Listen, config.Gossip = "", "" })
		},
		"a lost disk": func(c *nodetest.Cluster) {
			c.Kill(1)
			c.Restart(1, func(config *node.Config) { config.DataDir += "/new" })
		},
		"a restart of everything": func(c *nodetest.Cluster) {
			for i := range 3 {
				c.Kill(i)
			}
			for i := range 3 {
				c.Restart(i)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := nodetest.Start(t, 3, slowRule(1))
			s := newService(t, cluster.Addrs()...)
			for _, key := range numbered(30) {
				s.Observe(key)
			}
			s.waitCached(t, 30)
			cooled := watchCooling(t, s.Client)

			change(cluster)
			cluster.WaitReady()
			eventually(t, "the lease returns", func() bool { return s.Stats().Leased && s.Stats().Links == len(cluster.Addrs()) })
			waitHotKeys(t, cluster.API(0), 30)
			require.Empty(t, cooled())
			late := connect(t, cluster.Addrs()...)
			require.Equal(t, 30, late.Stats().HotKeys)

			s.origin.write("key:7", 1)
			require.NoError(t, late.Invalidate(t.Context(), numbered(30)...))
			require.Equal(t, 1, get(t, s.cache, "key:7"))
		})
	}
}

func TestAnotherNodeStandsInForADeadOwner(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, slowRule(1))
	reader, writer := newService(t, cluster.Addrs()...), connect(t, cluster.Addrs()...)
	key := keyOwnedBy(t, cluster.API(0), 1, 0)
	reader.Observe(key)
	reader.waitCached(t, 1)
	cluster.Kill(1)
	reader.origin.write(key, 1)
	require.NoError(t, writer.Invalidate(t.Context(), key))
	require.Equal(t, 1, get(t, reader.cache, key))

	cluster.WaitReady()
	eventually(t, "the leases return, with no operator", func() bool { return reader.Stats().Leased })

	cluster.Kill(2)
	eventually(t, "the writer notices", func() bool { return writer.Stats().Links == 1 })
	require.ErrorContains(t, writer.Invalidate(t.Context(), key), "two nodes")
	cluster.Restart(2)
	eventually(t, "the retry succeeds", func() bool { return writer.Stats().Unconfirmed == 0 })
}

func TestWithEveryNodeDownAClientGoesOnAlone(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, slowRule(100))
	s := newServices(t, cluster, 4)[3]
	observe(s.Client, "old", 100)
	s.waitCached(t, 1)
	cluster.Kill(0)
	eventually(t, "the link is lost", func() bool { return s.Stats().Links == 0 })

	observe(s.Client, "below", 24)
	observe(s.Client, "new", 25)
	eventually(t, "it finds a key at its share of the threshold", func() bool {
		get(t, s.cache, "old")
		return s.IsHot("new")
	})
	require.False(t, s.IsHot("below"))
	require.True(t, s.IsHot("old"))
	s.waitCached(t, 2)
	require.Greater(t, s.cache.Stats().HitRatio(), 0.9)
	eventually(t, "its reads count as dropped", func() bool { return s.Stats().DroppedReports >= 49 })

	// The cluster takes back its own key, and not the one that it never counted.
	cluster.Restart(0)
	waitHotKeys(t, cluster.API(0), 1)
	s.waitCached(t, 1)
}

func TestAClientThatIsCutOffServesNothingStaleForLong(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*proxy){"silently": (*proxy).holdDownlink, "by a reset": func(p *proxy) { p.forwardTo("") }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			front, listen := newProxy(t), freeport.Address(t)
			front.forwardTo(listen)
			cluster := nodetest.Start(t, 1, slowRule(1), func(c *node.Config) { c.Listen = listen })
			direct := cluster.API(0)
			cluster.Kill(0)
			cluster.Restart(0, func(c *node.Config) { c.Advertise = front.addr })
			s := newService(t, front.addr)
			s.Observe("key")
			s.waitCached(t, 1)

			cut(front)
			s.origin.write("key", 1)
			eventually(t, "the node confirms without the client", func() bool {
				_, err := direct.Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{"key"}})
				return err == nil
			})
			confirmed := time.Now()
			for fresh := range time.Tick(10 * time.Millisecond) {
				if get(t, s.cache, "key") == 1 {
					break
				}
				require.Less(t, fresh.Sub(confirmed), 5*time.Second, "a stale read")
			}
			front.forwardTo(listen)
			eventually(t, "the client recovers", func() bool { return s.Stats().Leased })
		})
	}
}

func TestAClientStaysWithItsFirstCluster(t *testing.T) {
	t.Parallel()
	first, second, seed := nodetest.Start(t, 1), nodetest.Start(t, 1), newProxy(t)
	seed.forwardTo(first.Addrs()[0])
	c := connect(t, seed.addr)
	seed.forwardTo(second.Addrs()[0])
	first.Kill(0)
	eventually(t, "it says why it does not link", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		err := c.WaitReady(ctx)
		return err != nil && strings.Contains(err.Error(), "this node is in cluster")
	})
	require.Zero(t, c.Stats().Links)
}

func TestRulesAndPinsReachClientsWhileTheyRun(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	s, api := newService(t, cluster.Addrs()...), cluster.API(0)
	apply := func(mode detector.Mode) {
		_, err := api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: app, Rules: []*pb.Rule{{Threshold: new(uint32(2)), Mode: wire.EncodeMode(mode)}}})
		require.NoError(t, err)
	}
	apply(detector.ModeCache)
	eventually(t, "the new threshold applies", func() bool { return s.Observe("key") })
	s.waitCached(t, 1)
	apply(detector.ModeObserve)
	s.waitCached(t, 0)
	require.True(t, s.IsHot("key"))
	apply(detector.ModeCache)
	s.waitCached(t, 1)
	apply(detector.ModeIgnore)
	eventually(t, "an ignored key cools", func() bool { return !s.IsHot("key") })

	_, err := api.Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{"sale"}})
	require.NoError(t, err)
	s.waitCached(t, 1)
	_, err = api.Unpin(t.Context(), &pb.UnpinRequest{App: app, Keys: []string{"sale"}})
	require.NoError(t, err)
	eventually(t, "an unpinned key cools", func() bool { return !s.IsHot("sale") })
}

func TestWatchCarriesTheModeAndItsChanges(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, slowRule(1))
	c := connect(t, cluster.Addrs()...)
	c.Observe("key")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var events []client.Event
	for event := range c.Watch(ctx) {
		if events = append(events, event); len(events) == 2 {
			break
		}
		_, err := cluster.API(0).ApplyRules(ctx, &pb.ApplyRulesRequest{App: app, Rules: []*pb.Rule{{Mode: pb.Mode_MODE_OBSERVE}}})
		require.NoError(t, err)
	}
	require.Equal(t, []client.Event{{Key: "key", Hot: true}, {Key: "key", Hot: true, Mode: client.ModeObserve}}, events)
}

// In one process the CPU decides when each returns, so package fleet tests their spread on a fake clock.
func TestAFleetReturnsToARestartedNode(t *testing.T) {
	fleet := 1000
	if race.Enabled {
		fleet = 250 // so many clients in one process overwhelm the race detector
	}
	cluster := nodetest.Start(t, 1, slowRule(1))
	api := cluster.API(0)
	waitLinked := func() {
		require.Eventually(t, func() bool {
			list, _ := api.ListClients(t.Context(), &pb.ListClientsRequest{App: app}, grpc.WaitForReady(true))
			return len(list.GetClients()) == fleet
		}, patience, 100*time.Millisecond)
	}
	var all []*client.Client
	for i := range fleet {
		if all = append(all, newClient(t, client.Config{Nodes: cluster.Addrs()})); i%50 == 0 {
			require.NoError(t, all[i].WaitReady(t.Context()))
		}
	}
	defer func() {
		var closing sync.WaitGroup
		for _, c := range all {
			closing.Go(func() { _ = c.Close() })
		}
		closing.Wait()
	}()
	waitLinked()
	eventually(t, "a key turns hot", func() bool { return all[0].Observe("key") })
	cluster.Kill(0)
	cluster.Restart(0)

	waitLinked()
	waitHotKeys(t, api, 1)
}

func TestANodeThatMissedAnUnpinKeepsNothingHot(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, slowRule(1))
	c, api := connect(t, cluster.Addrs()...), cluster.API(1)
	earned := keyOwnedBy(t, api, 2, 0)
	keys := append(numbered(20), earned)
	_, err := api.Pin(t.Context(), &pb.PinRequest{App: app, Keys: keys})
	require.NoError(t, err)
	waitHotKeys(t, api, len(keys))
	cluster.Kill(0)
	cluster.WaitReady()
	eventually(t, "one key earns its place", func() bool { return c.Observe(earned) && explain(t, api, earned).GetKey().GetCount() > 0 })
	_, err = api.Unpin(t.Context(), &pb.UnpinRequest{App: app, Keys: keys})
	require.NoError(t, err)
	cluster.Restart(0)
	cluster.WaitReady()
	for i := range 3 {
		waitHotKeys(t, cluster.API(i), 1)
	}
	eventually(t, "the client agrees", func() bool { return c.Stats().HotKeys == 1 })

	require.NoError(t, c.Close()) // so that it offers nothing
	cluster.Kill(2)
	cluster.WaitReady()
	waitHotKeys(t, api, 1)
}
