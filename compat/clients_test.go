package compat_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func fleetBehindAProxy(t *testing.T, server *redistest.Server, to target) (fleet, *sidecar) {
	config := redisproxy.Config{Redis: []string{server.Addr()}, Password: to.Password, Keep: client.KeepAll}
	s := startSidecar(t, nodetest.Start(t, 1).Addrs(), config)
	return startFleet(t, s.as(to)), s
}

func TestStandaloneThroughARestart(t *testing.T) {
	t.Parallel()
	const password, db = "sesame", 3
	server := redistest.Start(t, "--requirepass", password)
	direct := redis.NewClient(&redis.Options{Addr: server.Addr(), Password: password, DB: db})
	defer direct.Close()
	f, _ := fleetBehindAProxy(t, server, target{Topology: standalone, Password: password, DB: db})
	f.each(t, "calm", direct, session.works)

	server.Kill()
	server.Restart()
	f.each(t, "restarted", direct, session.recovers)
}

func TestSentinelThroughAFailover(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	f, proxy := fleetBehindAProxy(t, group.Sentinel, target{Topology: sentinel, Master: redistest.MasterName})
	f.each(t, "calm", group.Master.Client(), session.works)

	proxy.restart()
	f.each(t, "proxy-restarted", group.Master.Client(), session.reconnects)

	group.Failover()
	f.each(t, "failed-over", group.Master.Client(), session.recovers)
}

func TestClusterThroughAReshardAndAFailover(t *testing.T) {
	t.Parallel()
	servers := redistest.StartClusterWithReplicas(t)
	slot := servers.Slot(prefix)
	// With or without a proxy, redis-py 4.3 never gets over the death of slot 0's master.
	from, to := servers.Owner(slot), servers.Masters[1]
	require.NotSame(t, from, to)
	// The proxy is told only of the server that will die.
	f, proxy := fleetBehindAProxy(t, to, target{Topology: cluster})
	source, destination := from.Client(), to.Client()
	f.each(t, "calm", source, session.works)

	proxy.restart()
	f.each(t, "proxy-restarted", source, session.reconnects)

	// Halfway through a move, the source answers ASK for the keys that it lacks.
	key := newKey()
	require.NoError(t, source.Set(t.Context(), key, "old", 0).Err())
	require.NoError(t, destination.Do(t.Context(), "cluster", "setslot", slot, "importing", nodeID(t, source)).Err())
	require.NoError(t, source.Do(t.Context(), "cluster", "setslot", slot, "migrating", nodeID(t, destination)).Err())
	f.each(t, "moving", source, func(s session) {
		s.hits(key, "old")
		asked := newKey()
		s.do("set", asked, "asked")
		require.Equal(s, []string{"asked"}, s.do("get", asked))
	})

	servers.Move(slot, to)
	require.NoError(t, destination.Set(t.Context(), key, "new", 0).Err())
	f.each(t, "moved", destination, func(s session) {
		s.hits(key, "new")
		s.works()
	})

	servers.Failover(to)
	f.each(t, "failed-over", servers.Owner(slot).Client(), session.recovers)
}
