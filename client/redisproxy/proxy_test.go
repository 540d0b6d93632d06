package redisproxy

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/leak"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestMain(m *testing.M) { leak.VerifyTestMain(m) }

func TestRedisMayBeDownAtTheStartAndLater(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	p := start(t, Config{Redis: []string{server.Addr()}})
	rdb := goRedis(t, redis.UniversalOptions{Addrs: []string{p.Addr()}})
	for _, value := range []string{"first", "second"} {
		_, err := once(p.Addr(), "GET", "k")
		require.Error(t, err, "a network error, which libraries retry, and no reply")
		eventually(t, func(t *assert.CollectT) { require.Equal(t, 1, p.Stats().Down) })

		server.Restart()
		require.NoError(t, server.Client().Set(t.Context(), "k", value, 0).Err())
		awaitHit(t, p, rdb, "k", value)
		eventually(t, func(t *assert.CollectT) { require.Zero(t, p.Stats().Down) })

		open := dial(t, p.Addr())
		require.Equal(t, "PONG", open.do("PING").Text)
		server.Kill()
		open.requireEnd()
	}
}

func TestTheLimitOnClientsClosesOnlyTheOffender(t *testing.T) {
	t.Parallel()
	p := start(t, Config{Redis: []string{redistest.Start(t).Addr()}, MaxClients: 2})
	first, second, third := dial(t, p.Addr()), dial(t, p.Addr()), dial(t, p.Addr())
	require.Equal(t, "ERR max number of clients reached: hotkey proxy's --max-clients is 2", third.do("PING").Text)
	third.requireEnd()
	require.Equal(t, "PONG", first.do("PING").Text)
	require.Equal(t, "PONG", second.do("PING").Text)
	stats := p.Stats()
	require.Equal(t, []int{2, 3, 1}, []int{stats.Clients, int(stats.Connections), int(stats.Refused)})

	first.Close()
	awaitReply(t, p.Addr(), "PONG", "PING")
}

func TestShutdownLetsWorkFinish(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := start(t, Config{Redis: []string{server.Addr()}, Listen: freeport.Address(t)})
	idle, blocked, transaction := dial(t, p.Addr()), dial(t, p.Addr()), dial(t, p.Addr())
	idle.do("PING")
	transaction.do("MULTI")
	blocked.send("BLPOP", "jobs", "0")
	awaitReply(t, server.Addr(), "blocked_clients:1", "INFO", "clients")

	stopped := make(chan error)
	go func() { stopped <- p.Shutdown(t.Context()) }()
	idle.requireEnd()
	_, err := net.Dial("tcp", p.Addr())
	require.Error(t, err)

	transaction.do("RPUSH", "jobs", "last")
	require.Equal(t, "1", transaction.do("EXEC").Item(0).Text)
	require.Equal(t, "last", blocked.read().Item(1).Text)
	transaction.requireEnd()
	blocked.requireEnd()
	require.NoError(t, <-stopped)
}

func TestShutdownClosesWhatOutlastsIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := start(t, Config{Redis: []string{server.Addr()}})
	blocked := dial(t, p.Addr())
	blocked.send("BLPOP", "jobs", "0")
	awaitReply(t, server.Addr(), "blocked_clients:1", "INFO", "clients")
	over, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, p.Shutdown(over), context.Canceled)
	blocked.requireEnd()
	awaitReply(t, server.Addr(), "connected_clients:1\r", "INFO", "clients")
}

func TestUnixSocketsOnBothSides(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	socket, redisSocket := filepath.Join(dir, "p"), filepath.Join(dir, "r")
	redistest.Start(t, "--unixsocket", redisSocket)
	config := Config{Redis: []string{"unix:" + redisSocket}, Listen: "unix:" + socket}

	require.NoError(t, os.WriteFile(socket, []byte("a file of the user's"), 0o600))
	require.ErrorContains(t, startError(t, config), "in use")
	require.NoError(t, os.Remove(socket))
	killed, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	killed.SetUnlinkOnClose(false)
	killed.Close()

	p := start(t, config)
	require.ErrorContains(t, startError(t, config), "in use")
	rdb := goRedis(t, redis.UniversalOptions{Addrs: []string{socket}})
	require.NoError(t, rdb.Set(t.Context(), "k", "v", 0).Err())
	awaitHit(t, p, rdb, "k", "v")
	require.NoError(t, p.Shutdown(t.Context()))
	require.NoFileExists(t, socket)
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	one, free := []string{redistest.Start(t).Addr()}, freeport.Address(t)
	missing := filepath.Join(t.TempDir(), "missing")
	for want, config := range map[string]Config{
		"no address of Redis":            {},
		"neither HOST:PORT nor unix":     {Redis: []string{"redis://:" + password + "@" + free}},
		"an address of Redis is neither": {Redis: []string{"127.0.0.1:99999"}},
		"to listen on is neither":        {Redis: one, Listen: "7379"},
		"no client can dial 0.0.0.0":     {Redis: one, Announce: "0.0.0.0"},
		"leave out the *":                {Redis: one, Prefixes: []string{"product:*"}},
		"the proxy itself listens":       {Redis: []string{free}, Listen: free},
		"is standalone":                  {Redis: []string{one[0], freeport.Address(t)}},
		"not a range of ports":           {Redis: one, FirstPort: 2, LastPort: 1},
		"give it without a port":         {Redis: one, Announce: free},
		"needs a certificate":            {Redis: one, ListenTLS: client.TLSFiles{CA: missing}},
		"TLS towards Redis: stat":        {Redis: one, RedisTLSFiles: client.TLSFiles{CA: missing}},
		"the password for Redis: stat":   {Redis: one, PasswordFile: missing},
		"a file that holds it, not both": {Redis: one, Password: password, PasswordFile: missing},
	} {
		err := startError(t, config)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), password)
	}
}
