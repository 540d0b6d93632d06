package redisproxy

import (
	"cmp"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/resp"
)

const (
	patience, poll = time.Minute, 10 * time.Millisecond

	loopback, everywhere = "127.0.0.1:0", "0.0.0.0:0"
	password             = "open-sesame"
)

// tryStart starts a proxy that keeps all keys under "k", for a client that needs no cluster.
func tryStart(t *testing.T, config Config) (*Proxy, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.NewTextHandler(t.Output(), nil)))
	config.Listen, config.Prefixes, config.Keep = cmp.Or(config.Listen, loopback), append(config.Prefixes, "k"), client.KeepAll
	c, err := client.New(client.Config{App: "shop", Standalone: true, Logger: config.Logger})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	p, err := Start(c, config)
	if err == nil {
		t.Cleanup(func() { _ = p.Shutdown(t.Context()) })
	}
	return p, err
}

func start(t *testing.T, config Config) *Proxy {
	t.Helper()
	p, err := tryStart(t, config)
	require.NoError(t, err)
	return p
}

func startError(t *testing.T, config Config) error {
	t.Helper()
	_, err := tryStart(t, config)
	require.Error(t, err)
	return err
}

// local reaches a wildcard address by loopback.
func local(p *Proxy) string {
	_, port, _ := net.SplitHostPort(p.Addr())
	return "127.0.0.1:" + port
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, poll)
}

// awaitHit reads a key until the proxy answers from memory.
func awaitHit(t *testing.T, p *Proxy, rdb redis.UniversalClient, key, want string) {
	t.Helper()
	ctx := t.Context()
	eventually(t, func(t *assert.CollectT) {
		before := p.Stats().Hits
		got, err := rdb.Get(ctx, key).Result()
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Greater(t, p.Stats().Hits, before)
	})
}

func goRedis(t *testing.T, options redis.UniversalOptions) redis.UniversalClient {
	rdb := redis.NewUniversalClient(&options)
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

// wire is a connection with no library's handshake or retries.
type wire struct {
	net.Conn
	t  require.TestingT
	in *resp.Reader
}

func dial(t *testing.T, address string) wire {
	t.Helper()
	network, address := splitNetwork(address)
	conn, err := net.Dial(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return wire{conn, t, resp.NewReader(conn)}
}

func (w wire) send(command ...string) {
	_, err := w.Write(resp.AppendCommand(nil, command...))
	require.NoError(w.t, err)
}

func (w wire) read() resp.Value {
	reply, err := w.in.Read()
	require.NoError(w.t, err)
	return reply
}

func (w wire) do(command ...string) resp.Value {
	w.send(command...)
	return w.read()
}

// requireEnd waits for the other side to close, with no further reply.
func (w wire) requireEnd() {
	_, err := w.in.Read()
	require.Error(w.t, err)
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded, "the connection stayed open")
}

// once runs a command on a connection of its own.
func once(address string, command ...string) (resp.Value, error) {
	network, address := splitNetwork(address)
	conn, err := net.Dial(network, address)
	if err != nil {
		return resp.Value{}, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write(resp.AppendCommand(nil, command...))
	return resp.NewReader(conn).Read()
}

func awaitReply(t *testing.T, address, want string, command ...string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		reply, err := once(address, command...)
		require.NoError(t, err)
		require.Contains(t, reply.Text, want)
	})
}

// certificates returns the files of a server and of a client, under one authority.
func certificates(t *testing.T) (server, caller client.TLSFiles) {
	dir := t.TempDir()
	require.NoError(t, trial.Write(dir, nil, nil))
	at := func(name string) string { return filepath.Join(dir, name) }
	return client.TLSFiles{CA: at(trial.CA), Cert: at(trial.NodeCert), Key: at(trial.NodeKey)},
		client.TLSFiles{CA: at(trial.CA), Cert: at(trial.ClientCert), Key: at(trial.ClientKey)}
}

// log can be read while a proxy writes to it.
type log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *log) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}
