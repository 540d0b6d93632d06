package front_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/front"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/testkit/leak"
)

func TestMain(m *testing.M) {
	leak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.startGlobalTimeCache.func1"))
}

const patience = time.Minute

var keepAll = front.Config{Prefixes: []string{"k"}, Keep: client.KeepAll}

// forEver leaves invalidation as the only way for a change to show.
func forEver(config front.Config) front.Config {
	config.MaxAge = time.Hour
	return config
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(time.Millisecond); !condition(); <-tick {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// connect returns a client of those nodes, or a standalone one. Keys turn hot at ten reads.
func connect(t *testing.T, nodes ...string) *client.Client {
	config := client.Config{App: "shop", Nodes: nodes, Logger: slog.New(slog.DiscardHandler)}
	if len(nodes) == 0 {
		config.Standalone, config.Rules = true, []detector.Rule{{Threshold: 10}}
	}
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.WaitReady(t.Context()))
	return c
}

// proxy is the engine behind a socket.
type proxy struct {
	*front.Front
	addr  string
	drain context.CancelFunc
}

// routes are the ways to Redis, for clients and for the tracking connection. Both lead to one address as far as the engine can see.
type routes struct{ data, tracking string }

func direct(addr string) routes { return routes{addr, addr} }

type oneAddress struct{ *net.TCPConn }

func (oneAddress) RemoteAddr() net.Addr { return &net.TCPAddr{} }

func dialTCP(addr string) (net.Conn, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return oneAddress{conn.(*net.TCPConn)}, nil
}

func startProxy(t *testing.T, c *client.Client, redis routes, config front.Config, options ...func(*front.ServerConfig)) *proxy {
	f, err := front.New(c, config)
	require.NoError(t, err)
	serverConfig := front.ServerConfig{Dial: func(context.Context) (net.Conn, error) { return dialTCP(redis.tracking) }}
	for _, option := range options {
		option(&serverConfig)
	}
	server := f.Server(serverConfig)
	drain, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() { cancel(); f.Close() })
	addr := serve(t, func(conn net.Conn) {
		if upstream, err := dialTCP(redis.data); err == nil {
			_ = server.Relay(t.Context(), drain.Done(), conn, upstream)
		}
	})
	return &proxy{f, addr, cancel}
}

// serve handles each connection to a new address, until the test ends.
func serve(t *testing.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var workers sync.WaitGroup
	workers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			workers.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() { listener.Close(); workers.Wait() })
	return listener.Addr().String()
}

// valve is a relay that can hold back all bytes, in silence.
type valve struct {
	addr string
	shut sync.RWMutex
	once func()
}

func startValve(t *testing.T, to string) *valve {
	v := &valve{once: func() {}}
	v.addr = serve(t, func(conn net.Conn) {
		upstream, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		var both sync.WaitGroup
		both.Go(func() { v.copy(upstream, conn) })
		v.copy(conn, upstream)
		both.Wait()
	})
	t.Cleanup(v.open)
	return v
}

func (v *valve) copy(to, from net.Conn) {
	defer to.Close()
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		v.shut.RLock()
		v.shut.RUnlock() //nolint:staticcheck // it only waits
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (v *valve) close() {
	v.shut.Lock()
	v.once = sync.OnceFunc(v.shut.Unlock)
}

func (v *valve) open() { v.once() }

// conn is a Redis client that shows replies as they came.
type conn struct {
	net.Conn
	t      *testing.T
	reader *resp.Reader
	sent   []string
}

func dial(t *testing.T, addr string) *conn {
	c, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return &conn{Conn: c, t: t, reader: resp.NewReader(c)}
}

// send writes some commands at once, each as words between spaces.
func (c *conn) send(commands ...string) {
	c.sent = commands
	var request []byte
	for _, command := range commands {
		request = resp.AppendCommand(request, strings.Split(command, " ")...)
	}
	c.write(string(request))
}

func (c *conn) write(raw string) {
	require.NoError(c.t, c.SetDeadline(time.Now().Add(patience)))
	_, err := c.Write([]byte(raw))
	require.NoError(c.t, err)
}

func (c *conn) read(count int) (frames []string) {
	c.t.Helper()
	for range count {
		frame, err := c.reader.Frame()
		require.NoError(c.t, err, "from %v, after %.80q, for %.80q", c.RemoteAddr(), frames, c.sent)
		frames = append(frames, string(frame))
	}
	return frames
}

func (c *conn) pipeline(commands ...string) []string {
	c.t.Helper()
	c.send(commands...)
	return c.read(len(commands))
}

func (c *conn) do(command string) string {
	c.t.Helper()
	return c.pipeline(command)[0]
}

// warm repeats a read until it is a hit, and returns its reply.
func (c *conn) warm(p *proxy, command string) (reply string) {
	c.t.Helper()
	eventually(c.t, command+" is a hit", func() bool {
		before := p.Stats()
		reply = c.do(command)
		return p.Stats().Hits > before.Hits && p.Stats().Misses == before.Misses
	})
	return reply
}

// calls returns how often a server has run a command.
func (c *conn) calls(command string) (count int) {
	_, stats, _ := strings.Cut(c.do("INFO commandstats"), "cmdstat_"+command+":")
	_, _ = fmt.Sscanf(stats, "calls=%d", &count)
	return count
}

const ok, null = "+OK\r\n", "$-1\r\n"

func bulk(text string) string { return string(resp.Value{Kind: resp.Bulk, Text: text}.Append(nil)) }

func array(frames ...string) string {
	return fmt.Sprintf("*%d\r\n%s", len(frames), strings.Join(frames, ""))
}
