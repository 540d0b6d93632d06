package front_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/front"
	"github.com/hotkey/hotkey/internal/testkit/history"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestAWriterThatGoesStraightToRedisIsSeen(t *testing.T) {
	p, c, redis := warmed(t, direct)
	for _, step := range []struct{ write, want string }{
		{"SET k new", bulk("new")}, {"DEL k", null}, {"SET k again", bulk("again")}, {"FLUSHALL", null},
	} {
		redis.do(step.write)
		eventually(t, step.write+" is seen", func() bool { return c.warm(p, "GET k") == step.want })
	}
}

func TestABrokenTrackingConnectionDropsItsReplies(t *testing.T) {
	p, c, redis := warmed(t, direct)
	var id string
	for line := range strings.Lines(redis.do("CLIENT LIST")) {
		if strings.Contains(line, "name=hotkey-tracking") {
			id = strings.TrimPrefix(strings.Fields(line)[0], "id=")
		}
	}
	require.Equal(t, array(":1\r\n", ok), redis.pipeline("MULTI", "CLIENT KILL ID "+id, "SET k new", "EXEC")[3])
	eventually(t, "the write is seen", func() bool { return c.warm(p, "GET k") == bulk("new") })
}

// worstStaleness returns how long after a write the last read that missed it began.
func worstStaleness(t *testing.T, c *conn, write func()) (worst time.Duration) {
	write()
	written := time.Now()
	eventually(t, "the write is seen", func() bool {
		began := time.Since(written)
		stale := c.do("GET k") == bulk("old")
		if stale {
			worst = began
		}
		return !stale
	})
	t.Logf("stale for %v", worst)
	return worst
}

func TestASilentCutOfTheTrackingConnectionIsBounded(t *testing.T) {
	t.Parallel()
	var tracking *valve
	_, c, redis := warmed(t, func(addr string) routes {
		tracking = startValve(t, addr)
		return routes{addr, tracking.addr}
	})
	tracking.close()
	require.Less(t, worstStaleness(t, c, func() { redis.do("SET k new") }), history.Grace)
}

func TestWhatRedisDoesNotAnnounceIsBounded(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := startProxy(t, connect(t), direct(server.Addr()), keepAll)
	c, redis := dial(t, p.addr), dial(t, server.Addr())
	redis.do("SET k old")
	c.warm(p, "GET k")
	require.Less(t, worstStaleness(t, c, func() { redis.do("SWAPDB 0 1") }), history.Grace)
}

func TestAKeyIsNotServedPastItsExpiry(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--enable-debug-command", "yes")
	p := startProxy(t, connect(t), direct(server.Addr()), forEver(keepAll))
	c, redis := dial(t, p.addr), dial(t, server.Addr())
	redis.do("DEBUG SET-ACTIVE-EXPIRE 0")
	var end time.Time
	eventually(t, "it is cached in time", func() bool {
		end = time.Now().Add(time.Second)
		c.do(fmt.Sprint("SET k old PXAT ", end.UnixMilli()))
		return c.warm(p, "GET k") == bulk("old")
	})
	eventually(t, "it has expired", func() bool { return time.Since(end) > 2*time.Millisecond })
	require.Equal(t, null, c.do("GET k"))
}

// Redis's own word is held back here, so only the cluster can have told the reader.
func TestAWriteThroughAnotherFrontIsSeenAtOnce(t *testing.T) {
	t.Parallel()
	cluster, server := nodetest.Start(t, 3), redistest.Start(t)
	tracking := startValve(t, server.Addr())
	reading := startProxy(t, connect(t, cluster.Addrs()...), routes{server.Addr(), tracking.addr}, forEver(keepAll))
	writing := startProxy(t, connect(t, cluster.Addrs()...), direct(server.Addr()), forEver(keepAll))
	reader, writer := dial(t, reading.addr), dial(t, writing.addr)
	writer.warm(writing, "GET k:other") // so the writer has the server's commands
	for _, write := range [][]string{
		{"DEL k"}, {"MULTI", "DEL k", "EXEC"}, {"EVAL redis.call('del',KEYS[1]) 1 k"}, {"FLUSHDB"}, {"RENAME k x"}, {"PEXPIREAT k 1"},
		{"MSET x " + strings.Repeat("v", 1<<20) + " k new"}, {"ZUNIONSTORE k 1 none"}, {"SORT none STORE k"},
	} {
		eventually(t, "a write is confirmed", func() bool {
			writer.do("SET k old")
			eventually(t, "the old value is cached", func() bool { return reader.warm(reading, "GET k") == bulk("old") })
			tracking.close()
			defer tracking.open()
			before := writing.Stats().Unconfirmed
			if writer.pipeline(write...); writing.Stats().Unconfirmed > before {
				return false
			}
			require.NotEqual(t, bulk("old"), reader.do("GET k"), "%.40q", write)
			return true
		})
	}
}

func TestAConnectionSeesWhatItsScriptWrote(t *testing.T) {
	var tracking *valve
	_, c, _ := warmed(t, func(addr string) routes {
		tracking = startValve(t, addr)
		return routes{addr, tracking.addr}
	})
	tracking.close()
	c.do("EVAL redis.call('set','k','new') 0")
	require.Equal(t, bulk("new"), c.do("GET k"))
}

func TestRepliesGoOnlyToThoseWhomRedisWouldAnswer(t *testing.T) {
	server := redistest.Start(t)
	redis := dial(t, server.Addr())
	redis.pipeline("SET k old", "ACL SETUSER front on >f ~* +hello +client +pttl +select +command", "ACL SETUSER bob on >b ~other +@all", "CONFIG SET requirepass secret")
	c := connect(t)
	p := startProxy(t, c, direct(server.Addr()), forEver(keepAll), func(config *front.ServerConfig) {
		config.Credentials = func(context.Context) (string, string, error) { return "front", "f", nil }
	})
	owner, other := dial(t, p.addr), dial(t, p.addr)
	owner.do("AUTH secret")
	require.Equal(t, bulk("old"), owner.warm(p, "GET k"))

	require.Contains(t, other.do("GET k"), "NOAUTH")
	require.Contains(t, other.pipeline("AUTH wrong", "GET k")[1], "NOAUTH")
	for range 20 {
		require.Contains(t, other.do("GET k:unread"), "NOAUTH")
	}
	require.False(t, c.IsHot("k:unread"))
	require.Contains(t, other.pipeline("AUTH bob b", "GET k")[1], "NOPERM")
	require.Contains(t, other.do("GET k"), "NOPERM")
	require.Contains(t, owner.pipeline("RESET", "GET k")[1], "NOAUTH")
	require.Contains(t, owner.do("GET k"), "NOAUTH")

	// Redis 7.0 changes the user here although it reports an error, and later servers do not.
	owner.do("AUTH secret")
	redis.do("AUTH secret")
	const halfRefused = "HELLO 2 AUTH bob b SETNAME \n"
	owner.do(halfRefused)
	redis.do(halfRefused)
	require.Equal(t, redis.do("GET k"), owner.do("GET k"))
}

func TestSomeConnectionsAreNeverServedFromMemory(t *testing.T) {
	p, _, _ := warmed(t, direct)
	for _, setUp := range []string{"WATCH x", "MULTI", "CLIENT TRACKING on"} {
		c := dial(t, p.addr)
		require.Equal(t, ok, c.do(setUp))
		before := p.Stats().Hits
		c.do("GET k")
		require.Equal(t, before, p.Stats().Hits, setUp)
	}
}

func TestAReplicaAndAServerWithoutTrackingAreOnlyCounted(t *testing.T) {
	for name, flags := range map[string][]string{"a replica": {"--replicaof", "127.0.0.1", "1"}, "no tracking": {"--rename-command", "client", ""}} {
		server := redistest.Start(t, flags...)
		c := connect(t)
		p := startProxy(t, c, direct(server.Addr()), keepAll)
		conn, redis := dial(t, p.addr), dial(t, server.Addr())
		eventually(t, "the front has greeted", func() bool { return redis.calls("hello") >= 2 })
		eventually(t, "the key is hot", func() bool { return conn.do("GET k") == null && c.IsHot("k") })
		for range 20 {
			conn.do("GET k")
		}
		require.Zero(t, p.Stats().Hits, name)
		require.Zero(t, redis.calls("pttl"), name)
		eventually(t, "the figures say why", func() bool { return (p.Stats().Untracked == 1) == (name == "no tracking") })
	}
}

func TestAClusterStillRefusesKeysOfTwoSlotsAndAMovedSlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	slot := cluster.Slot("k")
	owner, other := cluster.Owner(slot), cluster.Masters[0]
	if other == owner {
		other = cluster.Masters[1]
	}
	neighbour := "k0"
	for i := 1; cluster.Owner(cluster.Slot(neighbour)) != owner; i++ {
		neighbour = fmt.Sprint("k", i)
	}
	p := startProxy(t, connect(t), direct(owner.Addr()), forEver(keepAll))
	c := dial(t, p.addr)
	c.warm(p, "MGET k k{k}")
	c.warm(p, "MGET "+neighbour)
	require.Contains(t, c.do("MGET k "+neighbour), "CROSSSLOT")
	cluster.Move(slot, other)
	eventually(t, "the absent key is redirected", func() bool { return strings.HasPrefix(c.do("MGET k"), "-MOVED") })
}

func TestMemoryStaysUnderItsCap(t *testing.T) {
	server := redistest.Start(t)
	config := forEver(keepAll)
	config.MaxBytes = 256 << 10
	p := startProxy(t, connect(t), direct(server.Addr()), config)
	c, value := dial(t, p.addr), strings.Repeat("v", 10<<10)
	for i := range 60 {
		key := fmt.Sprint("k", i)
		c.do("SET " + key + " " + value)
		eventually(t, "it is hot or a hit", func() bool {
			hits := p.Stats().Hits
			require.Equal(t, bulk(value), c.do("GET "+key))
			return p.Stats().Hits > hits || p.Stats().CachedBytes > config.MaxBytes*3/4
		})
		require.LessOrEqual(t, p.Stats().CachedBytes, config.MaxBytes)
	}
	require.Greater(t, p.Stats().CachedBytes, config.MaxBytes/2)

	large := strings.Repeat("v", 40<<10)
	c.do("SET k " + large)
	before := p.Stats().Hits
	for range 30 {
		require.Equal(t, bulk(large), c.do("GET k"))
	}
	require.Equal(t, before, p.Stats().Hits, "one key may take an eighth")
}

func TestAKeyThatAlwaysChangesIsRarelyArmed(t *testing.T) {
	p, c, redis := warmed(t, direct)
	redis.do("CONFIG RESETSTAT")
	began, rounds := time.Now(), 1000
	for i := range rounds {
		c.do(fmt.Sprint("SET k ", i))
		require.Equal(t, bulk(fmt.Sprint(i)), c.do("GET k"))
	}
	require.Less(t, redis.calls("pttl"), 20+int(time.Since(began)/time.Second))
	c.warm(p, "GET k")
}

func TestAScriptsOwnErrorHidesNoWrite(t *testing.T) {
	p, c, _ := warmed(t, direct)
	for _, text := range []string{`ERR\32unknown\32coupon`, `BUSY\32now`} {
		c.warm(p, "GET k")
		c.do("EVAL redis.call('set',KEYS[1],ARGV[1]);return{err='" + text + "'} 1 k " + text)
		require.Equal(t, bulk(text), c.do("GET k"))
	}
}

func TestAWorkerSeesTheWriteThatCameBeforeItsJob(t *testing.T) {
	for _, job := range []struct{ wait, send string }{{"BLPOP jobs 0", "RPUSH jobs 1"}, {"SUBSCRIBE jobs", "PUBLISH jobs 1"}} {
		var tracking *valve
		p, reader, redis := warmed(t, func(addr string) routes {
			tracking = startValve(t, addr)
			return routes{addr, tracking.addr}
		})
		worker := dial(t, p.addr)
		if worker.send(job.wait); strings.HasPrefix(job.wait, "SUB") {
			worker.read(1)
		}
		tracking.close()
		redis.pipeline("SET k new", job.send)
		worker.read(1)
		require.Equal(t, bulk("new"), reader.do("GET k"))
		tracking.open()
	}
}

func TestAPromotedReplicaIsCached(t *testing.T) {
	t.Parallel()
	replica := redistest.Start(t, "--replicaof", "127.0.0.1", "1")
	p := startProxy(t, connect(t), direct(replica.Addr()), keepAll)
	c := dial(t, p.addr)
	eventually(t, "the front has greeted", func() bool { return p.Stats().Untracked == 0 })
	require.Equal(t, ok, c.do("REPLICAOF NO ONE"))
	c.warm(p, "GET k")
}
