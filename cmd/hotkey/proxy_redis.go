package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"unsafe"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisproxy"
)

// proxyRedisFlags say which Redis the proxy stands in front of.
type proxyRedisFlags struct {
	Redis              string `required:"" placeholder:"URL" help:"redis://[USER:PASSWORD@]HOST:PORT, rediss:// or unix:///PATH of a server, a Sentinel or a member of a Cluster. ?addr=HOST:PORT adds more."`
	RedisPasswordFile  string `placeholder:"FILE" help:"A file that holds the proxy's own password for Redis."`
	RedisTLSCA         string `name:"redis-tls-ca" placeholder:"FILE" help:"The authorities of Redis's certificates. Default: the system's."`
	RedisTLSCert       string `name:"redis-tls-cert" placeholder:"FILE" help:"A client certificate for Redis."`
	RedisTLSKey        string `name:"redis-tls-key" placeholder:"FILE" help:"The key of --redis-tls-cert."`
	RedisTLSServerName string `name:"redis-tls-server-name" placeholder:"NAME" help:"The name to expect in Redis's certificates. Default: the host dialled."`
}

// config reads the URL as go-redis and 'hotkey invalidate' do, so that one variable serves all.
// No error repeats any of it, as it may hold a password.
func (f *proxyRedisFlags) config() (config redisproxy.Config, err error) {
	text := strings.Clone(f.Redis)
	query, err := redisQuery(text)
	if err != nil {
		return config, fmt.Errorf("--redis: %w", err)
	}
	parsed, _ := url.Parse(text) // redisQuery has parsed it
	if parsed.User != nil || query.Has("password") {
		hideArgument(text)
	}
	if config.Redis, err = redisAddresses(parsed, query); err != nil {
		return config, fmt.Errorf("--redis: %w", err)
	}

	config.Username = parsed.User.Username()
	config.Password, _ = parsed.User.Password()
	if query.Has("username") || query.Has("password") {
		config.SentinelUsername, config.SentinelPassword = config.Username, config.Password
		config.Username, config.Password = query.Get("username"), query.Get("password")
	}
	config.PasswordFile = f.RedisPasswordFile

	config.RedisTLSFiles = client.TLSFiles{CA: f.RedisTLSCA, Cert: f.RedisTLSCert, Key: f.RedisTLSKey}
	if parsed.Scheme == "rediss" {
		config.RedisTLS = &tls.Config{ServerName: f.RedisTLSServerName}
	} else if f.RedisTLSServerName != "" || (config.RedisTLSFiles != client.TLSFiles{}) {
		return config, errors.New("the --redis-tls flags need a URL that begins with rediss://")
	}
	return config, nil
}

func redisAddresses(parsed *url.URL, query url.Values) ([]string, error) {
	for option := range query {
		// Clients name their master for themselves.
		if !slices.Contains([]string{"addr", "username", "password", "master_name"}, option) {
			return nil, errors.New("the proxy takes no options but addr, username, password and master_name")
		}
	}
	switch {
	case parsed.Scheme == "unix" && parsed.Host == "":
		return append([]string{"unix:" + parsed.Path}, query["addr"]...), nil
	case parsed.Scheme != "redis" && parsed.Scheme != "rediss" || parsed.Hostname() == "":
		return nil, errors.New("not a URL such as redis://HOST:PORT, rediss://HOST:PORT or unix:///PATH")
	case !slices.Contains([]string{"", "/", "/0"}, parsed.Path):
		return nil, errors.New("leave out the database, which each client selects for itself")
	}
	return append([]string{net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "6379"))}, query["addr"]...), nil
}

// hideArgument blots a value out of the command line that ps shows. On Unix the
// strings of os.Args are that very memory.
func hideArgument(value string) {
	for _, arg := range os.Args {
		if flag, found := strings.CutSuffix(arg, value); found {
			copy(unsafe.Slice(unsafe.StringData(arg), len(arg))[len(flag):], strings.Repeat("x", len(value)))
		}
	}
}
