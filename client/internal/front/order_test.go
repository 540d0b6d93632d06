package front_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/front"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// warmed returns a proxy with k in memory as "old", a connection through it, and one straight to Redis.
func warmed(t *testing.T, via func(addr string) routes) (p *proxy, c, redis *conn) {
	server := redistest.Start(t)
	p = startProxy(t, connect(t), via(server.Addr()), forEver(keepAll))
	c, redis = dial(t, p.addr), dial(t, server.Addr())
	redis.do("SET k old")
	require.Equal(t, bulk("old"), c.warm(p, "GET k"))
	return p, c, redis
}

func TestAHitDoesNotOvertakeABlockedCommand(t *testing.T) {
	_, c, redis := warmed(t, direct)
	c.send("BLPOP queue 0", "GET k")
	eventually(t, "it blocks", func() bool { return strings.Contains(redis.do("INFO clients"), "blocked_clients:1") })
	redis.pipeline("SET k new", "RPUSH queue go")
	require.Equal(t, []string{array(bulk("queue"), bulk("go")), bulk("new")}, c.read(2))
}

func TestAHitThatGoesStaleBehindASlowReadIsAskedAgain(t *testing.T) {
	for _, test := range []struct{ commands, want []string }{
		{[]string{"GET flag", "GET k", "GET flag"}, []string{bulk("up"), bulk("new"), bulk("up")}},
		{[]string{"MGET flag k", "MGET k flag"}, []string{array(bulk("up"), bulk("new")), array(bulk("new"), bulk("up"))}},
		{[]string{"GET flag", "GET k", "APPEND k er", "GET k"}, []string{bulk("up"), bulk("new"), ":5\r\n", bulk("newer")}},
	} {
		var slow *valve
		p, c, redis := warmed(t, func(addr string) routes {
			slow = startValve(t, addr)
			return routes{slow.addr, addr}
		})
		slow.close()
		before := p.Stats().Commands
		c.send(test.commands...)
		eventually(t, "the hit is deferred", func() bool { return p.Stats().Commands >= before+2 })
		redis.pipeline("SET k new", "SET flag up")
		eventually(t, "Redis has told", func() bool { return p.Stats().CachedKeys == 0 })
		slow.open()
		require.Equal(t, test.want, c.read(len(test.want)))
		require.Equal(t, "+PONG\r\n", c.do("PING"))
	}
}

func TestHitsAreServedAmongOtherCommands(t *testing.T) {
	p, c, redis := warmed(t, direct)
	c.warm(p, "MGET k")
	eventually(t, "a mixed pipeline costs Redis no read of the key", func() bool {
		before := p.Stats().Hits
		replies := c.pipeline("SET stock 1", "GET k", "DECR stock", "GET stock", "GET k", "MGET stock k")
		require.Equal(t, []string{ok, bulk("old"), ":0\r\n", bulk("0"), bulk("old"), array(bulk("0"), bulk("old"))}, replies)
		return p.Stats().Hits == before+3
	})
	redis.do("CONFIG RESETSTAT")
	c.warm(p, "GET k")
	require.LessOrEqual(t, redis.calls("get"), 1)
}

func TestAClientMaySendAllBeforeItReads(t *testing.T) {
	const count = 30_000
	p, c, redis := warmed(t, direct)
	value, padding := strings.Repeat("v", 1000), strings.Repeat("p", 1000)
	redis.do("SET k " + value)
	eventually(t, "the new value is a hit", func() bool { return c.warm(p, "GET k") == bulk(value) })
	replies := c.pipeline(slices.Repeat([]string{"GET k", "GET k", "SET other " + padding}, count/3)...)
	require.True(t, slices.Equal(slices.Repeat([]string{bulk(value), bulk(value), ok}, count/3), replies))

	long := "GET k" + padding
	c.do("SET k" + padding + " " + value)
	c.warm(p, long)
	require.True(t, slices.Equal(slices.Repeat([]string{bulk(value)}, count), c.pipeline(slices.Repeat([]string{long}, count)...)))
}

func TestMissesOfAHotKeyShareOneRead(t *testing.T) {
	server := redistest.Start(t)
	c := connect(t)
	p := startProxy(t, c, direct(server.Addr()), forEver(front.Config{Prefixes: []string{"k"}}))
	redis := dial(t, server.Addr())
	var readers []*conn
	for range 50 {
		readers = append(readers, dial(t, p.addr))
		readers[len(readers)-1].do("PING")
	}
	readers[0].warm(p, "GET k")
	// Readers give up waiting on a machine that stalls, so one clean round is enough.
	eventually(t, "50 misses cost few reads", func() bool {
		readers[0].do("SET k v")
		readers[0].warm(p, "STRLEN k")
		before := redis.calls("get")
		var all sync.WaitGroup
		for _, reader := range readers {
			all.Go(func() { require.Equal(t, bulk("v"), reader.do("GET k")) })
		}
		all.Wait()
		return redis.calls("get")-before == 1
	})
}

func TestAKeyIsArmedAsItTurnsHotAndCachedAtItsNextRead(t *testing.T) {
	server := redistest.Start(t)
	c := connect(t)
	p := startProxy(t, c, direct(server.Addr()), forEver(front.Config{Prefixes: []string{"k"}}))
	conn, redis := dial(t, p.addr), dial(t, server.Addr())
	conn.warm(p, "GET k:first")
	redis.do("CONFIG RESETSTAT")
	conn.pipeline("GET k:cold", "GET k:cold")
	eventually(t, "it is hot", func() bool { return c.Observe("k:hot") })
	eventually(t, "it is armed, and the cold key is not", func() bool { return redis.calls("pttl") == 1 })
	require.Equal(t, null, conn.warm(p, "GET k:hot"))
	require.Equal(t, 1, redis.calls("pttl"))
}

func TestSubscribersKeepTheirPlace(t *testing.T) {
	p, c, redis := warmed(t, direct)
	ack := func(kind byte, word, channel, count string) string {
		return string(kind) + array(bulk(word), bulk(channel), ":"+count+"\r\n")[1:]
	}
	c.send("GET k", "SUBSCRIBE a b", "PSUBSCRIBE p*", "GET k", "PING")
	replies := c.read(6)
	require.Equal(t, []string{bulk("old"), ack('*', "subscribe", "a", "1"), ack('*', "subscribe", "b", "2"), ack('*', "psubscribe", "p*", "3")}, replies[:4])
	require.Contains(t, replies[4], "only (P|S)SUBSCRIBE")
	require.Contains(t, c.do("GET k"), "only (P|S)SUBSCRIBE")
	redis.do("PUBLISH a hello")
	require.Equal(t, []string{array(bulk("message"), bulk("a"), bulk("hello"))}, c.read(1))
	c.send("UNSUBSCRIBE", "PUNSUBSCRIBE", "UNSUBSCRIBE", "SUBSCRIBE", "GET k")
	require.Equal(t, bulk("old"), c.read(6)[5])
	require.Equal(t, bulk("old"), c.warm(p, "GET k"))

	c.do("HELLO 3")
	c.send("SUBSCRIBE a b", "PUBLISH a hello", "SET k new", "GET k")
	require.Subset(t, c.read(6), []string{ack(resp.Push, "subscribe", "b", "2"), ":1\r\n", ok, bulk("new")})
	require.Equal(t, bulk("new"), c.warm(p, "GET k"))
}

func TestWhatTheFrontCannotFollowPassesThrough(t *testing.T) {
	for _, input := range []string{
		"CLIENT REPLY SKIP\r\nGET x\r\nGET k\r\nCLIENT REPLY OFF\r\nSET k new\r\nCLIENT REPLY ON\r\nGET k\r\n",
		"GET k\r\n\r\n*0\r\n*-1\r\nSET k \"a\\x41\"\r\nGET k\r\n",
		"GET k\r\nSET 'k' \"a b\"\nGET k\r\n",
		"GET x\r\nGET k\r\n*1\r\n$x\r\n",
		"GET k\r\n*2\r\n$3\r\nGET..$1\r\nk..GET k\r\n",
		"MULTI\r\nSELECT 1\r\nEXEC\r\nGET k\r\n",
	} {
		_, c, redis := warmed(t, direct)
		answer := func(c *conn) string {
			c.write(input + "QUIT\r\n")
			output, _ := io.ReadAll(c)
			return string(output)
		}
		got := answer(c)
		model := dial(t, redis.RemoteAddr().String())
		model.do("SET k old")
		require.Equal(t, answer(model), got, "%q", input)
	}
}

func TestAClientThatHasSentAllStillGetsItsReplies(t *testing.T) {
	_, c, _ := warmed(t, direct)
	c.send("GET k", "GET k")
	require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	output, err := io.ReadAll(c)
	require.NoError(t, err)
	require.Equal(t, bulk("old")+bulk("old"), string(output))
}

func TestADrainWaitsForRepliesAndTransactions(t *testing.T) {
	p, idle, redis := warmed(t, direct)
	blocked, open := dial(t, p.addr), dial(t, p.addr)
	open.pipeline("MULTI", "INCR n")
	blocked.send("BLPOP queue 0")
	eventually(t, "it blocks", func() bool { return strings.Contains(redis.do("INFO clients"), "blocked_clients:1") })
	p.drain()
	ends := func(c *conn) {
		_, err := c.reader.Frame()
		require.ErrorIs(t, err, io.EOF)
	}
	ends(idle)
	require.Equal(t, array(":1\r\n"), open.do("EXEC"))
	ends(open)
	redis.do("RPUSH queue go")
	require.Equal(t, []string{array(bulk("queue"), bulk("go"))}, blocked.read(1))
	ends(blocked)
}

// Before 7.2, Redis puts a connection's own messages inside the reply that it is writing.
func TestAMessageInsideAReplyShiftsNothing(t *testing.T) {
	p, c, redis := warmed(t, direct)
	redis.pipeline("MSET k1 one k2 two k3 three", "CONFIG SET notify-keyspace-events Em")
	other := dial(t, p.addr)
	c.do("HELLO 3")
	other.do("HELLO 3")
	for _, key := range []string{"k", "k1", "k2", "k3"} {
		other.warm(p, "STRLEN "+key)
	}
	c.do("SUBSCRIBE __keyevent@0__:keymiss")
	c.send("MGET absent k1 k2 k3", "MULTI", "PUBLISH __keyevent@0__:keymiss x", "EXEC", "BLPOP queue 0")
	eventually(t, "it blocks", func() bool { return strings.Contains(redis.do("INFO clients"), "blocked_clients:1") })
	c.send("GET k")
	redis.do("RPUSH queue job")
	for c.read(1)[0] != bulk("old") {
		continue
	}
	require.Equal(t, []string{array(bulk("two"), bulk("three")), bulk("old")}, other.pipeline("MGET k2 k3", "GET k"))
}

func TestTheCommandsOfAClientThatHasLeftStillRun(t *testing.T) {
	var slow *valve
	p, c, redis := warmed(t, func(addr string) routes {
		slow = startValve(t, addr)
		return routes{slow.addr, addr}
	})
	slow.close()
	before := p.Stats().Commands
	c.send(slices.Concat([]string{"GET x"}, slices.Repeat([]string{"GET k", "INCR n"}, 4))...)
	eventually(t, "the first write is held back", func() bool { return p.Stats().Commands >= before+2 })
	c.Close()
	slow.open()
	eventually(t, "all writes have run", func() bool { return redis.do("GET n") == bulk("4") })
}

func TestASlowReadIsKeptThoughOthersHaveStoppedWaiting(t *testing.T) {
	var slow *valve
	p, c, redis := warmed(t, func(addr string) routes {
		slow = startValve(t, addr)
		return routes{slow.addr, addr}
	})
	late := dial(t, p.addr)
	late.do("PING")
	slow.close()
	before := p.Stats().Misses
	c.send("STRLEN k")
	eventually(t, "the first has asked", func() bool { return p.Stats().Misses == before+1 })
	late.send("STRLEN k")
	eventually(t, "the second has given up waiting", func() bool { return p.Stats().Misses == before+2 })
	late.Close()
	slow.open()
	require.Equal(t, []string{":3\r\n"}, c.read(1))
	c.warm(p, "STRLEN k")
	require.LessOrEqual(t, redis.calls("strlen"), 3)
}

func TestAConnectionThatGetsOnlyHitsDoesNotLookIdle(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--timeout", "6")
	p := startProxy(t, connect(t), direct(server.Addr()), forEver(keepAll))
	c := dial(t, p.addr)
	c.warm(p, "GET k")
	before := p.Stats().Misses
	eventually(t, "a read goes to Redis", func() bool { return c.do("GET k") == null && p.Stats().Misses > before })
}

func TestADrainLosesNoReply(t *testing.T) {
	p, _, redis := warmed(t, direct)
	var answered atomic.Int64
	var all sync.WaitGroup
	for range 100 {
		c := dial(t, p.addr)
		all.Go(func() {
			for _, err := c.Write([]byte("INCR n\r\n")); err == nil; _, err = c.Write([]byte("INCR n\r\n")) {
				if _, err := c.reader.Frame(); err != nil {
					return
				}
				answered.Add(1)
			}
		})
	}
	eventually(t, "they are busy", func() bool { return answered.Load() > 2000 })
	p.drain()
	all.Wait()
	require.Equal(t, bulk(fmt.Sprint(answered.Load())), redis.do("GET n"))
}

func TestALimitClosesOnlyTheOffenderAndSaysWhy(t *testing.T) {
	p, other, _ := warmed(t, direct)
	p.FillBuffers()
	offender := dial(t, p.addr)
	offender.send(slices.Concat([]string{"BLPOP queue 0"}, slices.Repeat([]string{"DEL" + strings.Repeat(" k1", 1000)}, 500))...)
	output, err := io.ReadAll(offender)
	require.NoError(t, err)
	require.Regexp(t, `^-ERR hotkey: .*the limit is 256 MiB.*\r\n$`, string(output))
	require.Equal(t, bulk("old"), other.do("GET k"))
}
