package redisproxy

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func masterAt(sentinel wire, name string) string {
	reply := sentinel.do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)
	return net.JoinHostPort(reply.Item(0).Text, reply.Item(1).Text)
}

func portOf(address string) uint16 { return netip.MustParseAddrPort(address).Port() }

// requireHidden fails if a reply has a server's own port, other than as a bus port or a statistic.
func requireHidden(t *testing.T, reply resp.Value, servers ...*redistest.Server) {
	t.Helper()
	require.NoError(t, reply.Err())
	for _, s := range servers {
		require.NotRegexp(t, fmt.Sprintf(`(\.1[: ]|localhost[: ]|(port|\.1|localhost)\r\n(:|\$5\r\n))%d\b`, portOf(s.Addr())), string(reply.Append(nil)))
	}
}

func redirected(t require.TestingT, reply resp.Value) string {
	require.Regexp(t, `^(MOVED|ASK|REDIRECT) `, reply.Text)
	return reply.Text[strings.LastIndex(reply.Text, " ")+1:]
}

func TestCluster(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			cluster := program.StartCluster(t, "--cluster-announce-hostname", "localhost")
			owner := cluster.Owner(cluster.Slot("k"))
			seed := cluster.Masters[(slices.Index(cluster.Masters, owner)+1)%3]
			config := Config{Redis: []string{seed.Addr()}}
			p := start(t, config)
			require.Equal(t, 3, p.Stats().Servers)
			require.NoError(t, owner.Client().Set(t.Context(), "k", "v", 0).Err())

			admin := dial(t, seed.Addr())
			for _, endpoint := range []string{"hostname", "unknown-endpoint", "ip"} {
				require.NoError(t, admin.do("CONFIG", "SET", "cluster-preferred-endpoint-type", endpoint).Err())
				for _, protocol := range []string{"2", "3"} {
					w := dial(t, p.Addr())
					w.do("HELLO", protocol)
					moved := redirected(t, w.do("GET", "k"))
					require.NotEqual(t, portOf(owner.Addr()), portOf(moved), endpoint)
					awaitReply(t, moved, "v", "GET", "k")
					for _, subcommand := range []string{"SLOTS", "SHARDS", "NODES"} {
						reply := w.do("CLUSTER", subcommand)
						requireHidden(t, reply, cluster.Masters...)
						require.NotContains(t, string(reply.Append(nil)), "localhost")
					}
				}
			}
			require.Zero(t, p.Stats().Bypassed)

			config.Listen = "unix:" + filepath.Join(t.TempDir(), "p")
			require.ErrorContains(t, startError(t, config), "not on a Unix socket")
			config.Listen, config.Insecure = everywhere, true
			require.ErrorContains(t, startError(t, config), "--announce")
			config.Announce = "proxy.test"
			require.Regexp(t, `^proxy\.test:\d+$`, redirected(t, dial(t, local(start(t, config))).do("GET", "k")))
			config.FirstPort = portOf(freeport.Address(t))
			config.LastPort = config.FirstPort
			require.ErrorContains(t, startError(t, config), "widen --ports")

			// The listening address outlives the one server that the proxy was told of.
			seed.Kill()
			awaitReply(t, p.Addr(), "cluster_known_nodes:3", "CLUSTER", "INFO")
		})
	}
}

func TestARedirectToANewMember(t *testing.T) {
	t.Parallel()
	old, added := redistest.Start(t, "--cluster-enabled", "yes"), redistest.Start(t, "--cluster-enabled", "yes")
	from, to := dial(t, old.Addr()), dial(t, added.Addr())
	from.do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	awaitReply(t, old.Addr(), "cluster_state:ok", "CLUSTER", "INFO")
	p := start(t, Config{Redis: []string{old.Addr()}})

	busPort := regexp.MustCompile(`@(\d+)`).FindStringSubmatch(to.do("CLUSTER", "NODES").Text)[1]
	from.do("CLUSTER", "MEET", "127.0.0.1", fmt.Sprint(portOf(added.Addr())), busPort)
	slot, id := from.do("CLUSTER", "KEYSLOT", "k").Text, to.do("CLUSTER", "MYID").Text
	awaitReply(t, old.Addr(), "OK", "CLUSTER", "SETSLOT", slot, "MIGRATING", id)

	asked := redirected(t, dial(t, p.Addr()).do("GET", "k"))
	require.NotEqual(t, added.Addr(), asked)
	awaitReply(t, asked, id, "CLUSTER", "MYID")

	// A proxy that may not ask takes the server's word only if it has no password to lose.
	from.do("CONFIG", "SET", "requirepass", password)
	for own, bypassed := range map[string]bool{"": false, "wrong": true} {
		w := dial(t, start(t, Config{Redis: []string{old.Addr()}, Password: own}).Addr())
		w.do("AUTH", password)
		require.Equal(t, bypassed, redirected(t, w.do("GET", "k")) == added.Addr())
	}
}

func TestAClusterOverTLS(t *testing.T) {
	t.Parallel()
	serverFiles, _ := certificates(t)
	secure := freeport.Address(t)
	server := redistest.Start(t, "--cluster-enabled", "yes", "--tls-cluster", "yes", "--tls-port", fmt.Sprint(portOf(secure)), "--tls-auth-clients", "no",
		"--tls-cert-file", serverFiles.Cert, "--tls-key-file", serverFiles.Key, "--tls-ca-cert-file", serverFiles.CA)
	dial(t, server.Addr()).do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	awaitReply(t, server.Addr(), "OK", "SET", "k", "v")
	trust := client.TLSFiles{CA: serverFiles.CA}

	p := start(t, Config{Redis: []string{secure}, RedisTLSFiles: trust})
	awaitHit(t, p, goRedis(t, redis.UniversalOptions{Addrs: []string{p.Addr()}, IsClusterMode: true}), "k", "v")
	node := dial(t, p.Addr()).do("CLUSTER", "SHARDS").Item(0).Field("nodes").Item(0)
	awaitReply(t, net.JoinHostPort(node.Field("endpoint").Text, node.Field("port").Text), "v", "GET", "k")
	require.Equal(t, 1, p.Stats().Servers, "it keeps to the TLS port")

	serverFiles.CA = ""
	p = start(t, Config{Redis: []string{server.Addr()}, ListenTLS: serverFiles})
	awaitHit(t, p, tlsClient(t, trust, redis.UniversalOptions{Addrs: []string{p.Addr()}, IsClusterMode: true}), "k", "v")
}

func TestAValkeyReplicasRedirect(t *testing.T) {
	t.Parallel()
	master := redistest.Valkey.Start(t)
	replica := redistest.Valkey.Start(t, "--replicaof", "127.0.0.1", fmt.Sprint(portOf(master.Addr())))
	w := dial(t, start(t, Config{Redis: []string{replica.Addr()}}).Addr())
	w.do("CLIENT", "CAPA", "redirect")
	to := redirected(t, w.do("SET", "k", "v"))
	require.NotEqual(t, master.Addr(), to)
	awaitReply(t, to, "OK", "SET", "k", "v")
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			group := program.StartSentinel(t)
			told := start(t, Config{Redis: []string{freeport.Address(t), group.Sentinel.Addr()}})
			require.Equal(t, 4, told.Stats().Servers)
			// This one is refused every question, and learns from its clients' replies.
			admin := dial(t, group.Sentinel.Addr())
			require.NoError(t, admin.do("ACL", "SETUSER", "nobody", "on", ">"+password).Err())
			untold := start(t, Config{Redis: []string{group.Sentinel.Addr()}, Username: "nobody", Password: password})

			type subscription struct {
				wire
				want string
			}
			var subscriptions []subscription
			for _, p := range []*Proxy{told, untold} {
				for _, protocol := range []string{"2", "3"} {
					w := dial(t, p.Addr())
					w.do("HELLO", protocol)
					requireHidden(t, w.do("SENTINEL", "MASTERS"), group.Master)
					requireHidden(t, w.do("SENTINEL", "MASTER", redistest.MasterName), group.Master)
					replicas := w.do("SENTINEL", "REPLICAS", redistest.MasterName)
					requireHidden(t, replicas, group.Master, group.Replica)
					master, replica := masterAt(w, redistest.MasterName), replicas.Item(0).Field("name").Text
					awaitReply(t, master, "role:master", "INFO", "replication")
					awaitReply(t, replica, "role:slave", "INFO", "replication")

					subscriber := dial(t, p.Addr())
					subscriber.do("HELLO", protocol)
					subscriber.do("PSUBSCRIBE", "*")
					subscriptions = append(subscriptions, subscription{subscriber, strings.ReplaceAll("main:"+master+":"+replica, ":", " ")})
				}
			}

			group.Failover()
			for _, s := range subscriptions {
				event := s.read()
				for ; event.Item(2).Text != "+switch-master"; event = s.read() {
					requireHidden(t, event, group.Master, group.Replica)
				}
				require.Equal(t, s.want, event.Item(3).Text)
			}
		})
	}
}

// monitor has a Sentinel name a new server.
func monitor(t *testing.T, sentinel wire, name string) *redistest.Server {
	server := redistest.Start(t)
	require.NoError(t, sentinel.do("SENTINEL", "MONITOR", name, "127.0.0.1", fmt.Sprint(portOf(server.Addr())), "1").Err())
	return server
}

func TestAPortIsClosedWhileItsServerIsDown(t *testing.T) {
	t.Parallel()
	fixed := freeport.Address(t)
	p := start(t, Config{Redis: []string{redistest.Start(t, "--sentinel").Addr()}, FirstPort: portOf(fixed), LastPort: portOf(fixed)})
	w := dial(t, p.Addr())
	server := monitor(t, w, "a")
	require.Equal(t, fixed, masterAt(w, "a"))
	server.Kill()
	_, err := once(fixed, "PING")
	require.Error(t, err)
	_, err = net.Dial("tcp", fixed)
	require.ErrorContains(t, err, "refused")

	rival := Config{Redis: p.config.Redis, FirstPort: portOf(fixed), LastPort: portOf(fixed)}
	require.ErrorIs(t, startError(t, rival), errNoPort)
	require.Equal(t, monitor(t, w, "b").Addr(), masterAt(w, "b"), "the one port is still taken")
	require.EqualValues(t, 1, p.Stats().Bypassed)
	require.Equal(t, fixed, masterAt(w, "a"))
	server.Restart()
	awaitReply(t, fixed, "PONG", "PING")
}

func TestADrainingProxyStillNamesItsOwnPorts(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--cluster-enabled", "yes")
	dial(t, server.Addr()).do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	awaitReply(t, server.Addr(), "cluster_state:ok", "CLUSTER", "INFO")
	p := start(t, Config{Redis: []string{server.Addr()}})
	busy, idle := dial(t, p.Addr()), dial(t, p.Addr())
	before := busy.do("CLUSTER", "SLOTS")
	require.NoError(t, busy.do("WATCH", "k").Err())
	idle.do("PING")
	stopped := make(chan error)
	go func() { stopped <- p.Shutdown(t.Context()) }()
	idle.requireEnd()
	require.Equal(t, before, busy.do("CLUSTER", "SLOTS"))
	busy.Close()
	require.NoError(t, <-stopped)
}

func TestServersThatHaveGoneGiveUpTheirPorts(t *testing.T) {
	t.Parallel()
	sentinel, fixed := redistest.Start(t, "--sentinel"), freeport.Address(t)
	p := start(t, Config{Redis: []string{sentinel.Addr()}, FirstPort: portOf(fixed), LastPort: portOf(fixed), lifetimes: lifetimes{dead: 50 * time.Millisecond}})
	w := dial(t, p.Addr())
	monitor(t, w, "a")
	successor := monitor(t, w, "b")
	inUse := dial(t, masterAt(w, "a"))
	inUse.do("PING")
	require.Equal(t, successor.Addr(), masterAt(w, "b"))

	inUse.Close()
	require.Eventually(t, func() bool { return masterAt(w, "b") == fixed }, patience, poll)
	awaitReply(t, fixed, fmt.Sprint("tcp_port:", portOf(successor.Addr())), "INFO", "server")
	require.Equal(t, 2, p.Stats().Servers)
	successor.Kill()
	eventually(t, func(t *assert.CollectT) { require.Equal(t, 1, p.Stats().Servers) })
}

func TestASentinelsEventsAreRewrittenWithoutItsPassword(t *testing.T) {
	t.Parallel()
	sentinel := redistest.Start(t, "--sentinel", "--requirepass", password)
	subscriber, admin := dial(t, start(t, Config{Redis: []string{sentinel.Addr()}}).Addr()), dial(t, sentinel.Addr())
	subscriber.do("AUTH", password)
	subscriber.do("SUBSCRIBE", "+monitor")
	admin.do("AUTH", password)
	master := monitor(t, admin, "a")
	requireHidden(t, subscriber.read(), master)
}
