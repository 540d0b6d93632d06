package redisproxy

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestClientsLogInForThemselves(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", password, "--user", "narrow", "on", ">other", "~elsewhere:*", "+@all")
	p := start(t, Config{Redis: []string{server.Addr()}, Password: password})
	rdb := goRedis(t, redis.UniversalOptions{Addrs: []string{p.Addr()}, Password: password, Protocol: 2})
	require.NoError(t, rdb.Set(t.Context(), "k", "secret", 0).Err())
	awaitHit(t, p, rdb, "k", "secret")

	w := dial(t, p.Addr())
	require.ErrorContains(t, w.do("GET", "k").Err(), "NOAUTH")
	require.ErrorContains(t, w.do("AUTH", "wrong").Err(), "WRONGPASS")
	require.ErrorContains(t, w.do("GET", "k").Err(), "NOAUTH")
	require.NoError(t, w.do("AUTH", "narrow", "other").Err())
	require.ErrorContains(t, w.do("GET", "k").Err(), "NOPERM")
}

// The user is the one that the manual gives.
func TestTheProxyMayLackItsPasswordAndLearnIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "for-clients",
		"--user", "hotkey", "on", ">"+password, "~k*", "+pttl", "+select", "+client|tracking", "+command", "+cluster|info", "+cluster|slots", "+cluster|nodes", "+role")
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("not-"+password), 0o600))
	var logged log
	p := start(t, Config{Redis: []string{server.Addr()}, Username: "hotkey", PasswordFile: file, Logger: logged.logger()})
	rdb := goRedis(t, redis.UniversalOptions{Addrs: []string{p.Addr()}, Password: "for-clients"})
	require.NoError(t, rdb.Set(t.Context(), "k", "v", 0).Err())
	require.Equal(t, "v", rdb.Get(t.Context(), "k").Val())
	require.Equal(t, 1, p.Stats().Untracked)

	require.NoError(t, os.WriteFile(file, []byte(password+"\n"), 0o600))
	awaitHit(t, p, rdb, "k", "v")
	require.NotContains(t, logged.String(), password)
}

func TestARedisWithoutAPasswordIsNotOpenedToTheNetwork(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	config := Config{Redis: []string{server.Addr()}, Listen: everywhere}
	err := startError(t, config)
	require.ErrorIs(t, err, ErrUnprotected)
	require.ErrorContains(t, err, "--insecure")

	server.Kill()
	p := start(t, config)
	server.Restart()
	awaitReply(t, local(p), ErrUnprotected.Error(), "SET", "k", "v")
	admin := dial(t, server.Addr())
	require.Equal(t, "0", admin.do("DBSIZE").Text)

	admin.do("CONFIG", "SET", "requirepass", password)
	awaitReply(t, local(p), "OK", "AUTH", password)
	admin.do("CONFIG", "SET", "requirepass", "")
	awaitReply(t, local(p), ErrUnprotected.Error(), "PING")

	config.Insecure = true
	awaitReply(t, local(start(t, config)), "PONG", "PING")
}

func TestNorIsOneBehindASentinel(t *testing.T) {
	t.Parallel()
	master, sentinel := redistest.Start(t), redistest.Start(t, "--sentinel", "--requirepass", password)
	config := Config{Redis: []string{sentinel.Addr()}, SentinelPassword: password, Listen: everywhere, Announce: "127.0.0.1"}
	w := dial(t, local(start(t, config)))
	w.do("AUTH", password)
	host, port, _ := net.SplitHostPort(master.Addr())
	require.NoError(t, w.do("SENTINEL", "MONITOR", "later", host, port, "1").Err())
	awaitReply(t, masterAt(w, "later"), ErrUnprotected.Error(), "PING")

	err := startError(t, config)
	require.ErrorIs(t, err, ErrUnprotected)
	require.ErrorContains(t, err, master.Addr())
}

func tlsClient(t *testing.T, files client.TLSFiles, options redis.UniversalOptions) redis.UniversalClient {
	var err error
	options.TLSConfig, err = credentials.TLSFiles(files).Load(nil)
	require.NoError(t, err)
	return goRedis(t, options)
}

func TestTheProxysCertificateLetsNoClientIn(t *testing.T) {
	t.Parallel()
	serverFiles, callerFiles := certificates(t)
	server := redistest.StartTLS(t)
	admin := dial(t, server.Addr())
	require.NoError(t, admin.do("CONFIG", "SET", "tls-ca-cert-file", serverFiles.CA, "tls-auth-clients", "yes").Err())
	callerFiles.CA = server.CAFile
	config := Config{Redis: []string{server.TLSAddr}, RedisTLSFiles: callerFiles}
	err := startError(t, config)
	require.ErrorIs(t, err, ErrUnprotected)
	require.ErrorContains(t, err, "the proxy's own certificate")

	admin.do("SET", "k", "v")
	admin.do("CONFIG", "SET", "requirepass", password)
	config.Password = password
	p := start(t, config)
	awaitReply(t, p.Addr(), "NOAUTH", "GET", "k")
	awaitHit(t, p, goRedis(t, redis.UniversalOptions{Addrs: []string{p.Addr()}, Password: password}), "k", "v")
}

func TestTLSOnBothSides(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t)
	serverFiles, callerFiles := certificates(t)
	config := Config{Redis: []string{server.TLSAddr}, RedisTLSFiles: client.TLSFiles{CA: serverFiles.CA}, Listen: everywhere, ListenTLS: serverFiles}
	require.ErrorContains(t, startError(t, config), "unknown authority")

	// Clients' certificates stand in for a password.
	config.RedisTLSFiles, config.RedisTLS = client.TLSFiles{}, &tls.Config{RootCAs: server.Roots}
	p := start(t, config)
	options := redis.UniversalOptions{Addrs: []string{local(p)}, MaxRetries: -1, ReadTimeout: patience, DialTimeout: patience}
	rdb := tlsClient(t, callerFiles, options)
	require.NoError(t, rdb.Set(t.Context(), "k", "v", 0).Err())
	awaitHit(t, p, rdb, "k", "v")
	require.Error(t, tlsClient(t, client.TLSFiles{CA: callerFiles.CA}, options).Ping(t.Context()).Err())
	require.Error(t, goRedis(t, options).Ping(t.Context()).Err())
	eventually(t, func(t *assert.CollectT) { require.GreaterOrEqual(t, p.Stats().Refused, uint64(2)) })

	config.ListenTLS.CA = ""
	require.ErrorIs(t, startError(t, config), ErrUnprotected)
}

func TestAScriptsErrorIsNoRedirect(t *testing.T) {
	t.Parallel()
	bystander, err := net.Listen("tcp", loopback)
	require.NoError(t, err)
	defer bystander.Close()
	p := start(t, Config{Redis: []string{redistest.Start(t).Addr()}})
	w := dial(t, p.Addr())
	for _, redirect := range []string{"MOVED 1 ", "ASK 1 ", "REDIRECT "} {
		redirect += bystander.Addr().String()
		require.EqualError(t, w.do("EVAL", "return {err = ARGV[1]}", "0", redirect).Err(), redirect)
	}
	require.Equal(t, 1, p.Stats().Servers)
}

func TestAnUnconfirmedRedirectNeverStandsBehindTheListeningAddress(t *testing.T) {
	t.Parallel()
	server, other := redistest.Start(t, "--requirepass", password), redistest.Start(t)
	p := start(t, Config{Redis: []string{server.Addr()}})
	w := dial(t, p.Addr())
	w.do("AUTH", password)
	w.do("EVAL", "return {err = ARGV[1]}", "0", "MOVED 1 "+other.Addr())
	server.Kill()
	reply, err := once(p.Addr(), "AUTH", password)
	require.Error(t, err, "another server got the password, and said: %s", reply.Text)
}

func TestARedirectChangesNoServersRole(t *testing.T) {
	t.Parallel()
	sentinel := redistest.Start(t, "--sentinel")
	p := start(t, Config{Redis: []string{sentinel.Addr()}})
	w := dial(t, p.Addr())
	master := monitor(t, w, "a")
	dial(t, masterAt(w, "a")).do("EVAL", "return {err = ARGV[1]}", "0", "MOVED 1 "+master.Addr())
	sentinel.Kill()
	reply, err := once(p.Addr(), "PING")
	require.Error(t, err, "the master stood in for the Sentinel, and said: %s", reply.Text)
}

func TestASocketsPermissionsAreNotBypassed(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "r")
	server := redistest.Start(t, "--unixsocket", socket, "--unixsocketperm", "700")
	config := Config{Redis: []string{"unix:" + socket}}
	err := startError(t, config)
	require.ErrorIs(t, err, ErrUnprotected)
	require.ErrorContains(t, err, "listen on a Unix socket")

	dial(t, server.Addr()).do("CONFIG", "SET", "requirepass", password)
	awaitReply(t, start(t, config).Addr(), "OK", "AUTH", password)
}
