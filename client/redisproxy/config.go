package redisproxy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client"
)

// The defaults of Config.
const (
	DefaultListen     = "127.0.0.1:7379"
	DefaultMaxClients = 10_000
	// The ports lie below those that systems give to outgoing connections.
	DefaultFirstPort = 20_000
	DefaultLastPort  = 24_999
)

// Config configures a Proxy. It needs only Redis. An address is HOST:PORT, or unix:PATH.
type Config struct {
	// Redis has the address of a standalone server, or of some Sentinels, or of some members of a
	// Cluster. The proxy finds out which, and finds the rest.
	Redis []string
	// Username and Password log in the proxy's own connections, which hear of changes to keys.
	// Clients log in for themselves.
	Username, Password string
	// PasswordFile names a file that holds Password instead, and can be changed while the proxy runs.
	PasswordFile string
	// SentinelUsername and SentinelPassword take their place at the addresses in Redis, if those are Sentinels.
	SentinelUsername, SentinelPassword string
	// RedisTLS turns on TLS towards Redis. RedisTLSFiles does too, and overrides its authorities and certificate.
	RedisTLS      *tls.Config
	RedisTLSFiles client.TLSFiles

	// Listen is the address that clients are given.
	Listen string
	// ListenTLS turns on TLS towards clients. With a CA, each must present a certificate from it.
	ListenTLS client.TLSFiles
	// FirstPort and LastPort bound the ports that stand for the servers of a Cluster or of Sentinels.
	FirstPort, LastPort uint16
	// Announce is the host that clients are told to find those ports at. The default is the
	// IP address of Listen, unless that is a wildcard.
	Announce string
	// MaxClients bounds the connections of clients, over all ports.
	MaxClients int
	// Insecure serves a Redis that asks for no password, even beyond loopback, and even where it is
	// the proxy's certificate, or its right to a Unix socket, that lets the client in.
	Insecure bool

	// Prefixes say which keys may be served from memory. With none, reads are only counted.
	Prefixes []string
	// Keep, MaxBytes and MaxAge say which of those keys' replies are kept, how many, and for how long.
	// The defaults are the hot keys, 64 MiB, and what keeps every reply within 5 s of the truth.
	Keep     client.Keep
	MaxBytes int64
	MaxAge   time.Duration

	// Logger hears of servers that come and go. The default is slog.Default.
	Logger *slog.Logger

	lifetimes lifetimes
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

func (c Config) check() error {
	announced, notIP := netip.ParseAddr(c.Announce)
	switch {
	case len(c.Redis) == 0:
		return errors.New("no address of Redis is given")
	case c.FirstPort > c.LastPort || c.FirstPort == 0:
		return fmt.Errorf("%d-%d is not a range of ports", c.FirstPort, c.LastPort)
	case c.Announce != "" && notIP != nil && !hostName.MatchString(c.Announce):
		return fmt.Errorf("the host to announce, %q, is not an IP address or a name; give it without a port", c.Announce)
	case announced.IsUnspecified():
		return fmt.Errorf("no client can dial %s; announce an address or a name of this host", c.Announce)
	case c.Password != "" && c.PasswordFile != "":
		return errors.New("give the password for Redis or a file that holds it, not both")
	case c.MaxClients < 0:
		return errors.New("the limit on clients is negative")
	case c.ListenTLS != client.TLSFiles{} && c.ListenTLS.Cert == "":
		return errors.New("TLS towards clients needs a certificate and its key")
	}
	// These errors repeat no address, as one that is a URL may hold a password.
	if !isAddress(c.Listen) {
		return fmt.Errorf("the address to listen on is neither HOST:PORT, such as %s, nor unix:PATH", DefaultListen)
	}
	for _, address := range c.Redis {
		if !isAddress(address) {
			return errors.New("an address of Redis is neither HOST:PORT nor unix:PATH")
		}
	}
	if _, err := c.password(); err != nil {
		return fmt.Errorf("the password for Redis: %w", err)
	}
	if _, err := c.listenTLS(); err != nil {
		return fmt.Errorf("TLS towards clients: %w", err)
	}
	if _, err := c.redisTLS(); err != nil {
		return fmt.Errorf("TLS towards Redis: %w", err)
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.MaxClients = cmp.Or(c.MaxClients, DefaultMaxClients)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.FirstPort == 0 && c.LastPort == 0 {
		c.FirstPort, c.LastPort = DefaultFirstPort, DefaultLastPort
	}
	c.lifetimes = cmp.Or(c.lifetimes, usualLifetimes)
	return c
}

func isAddress(address string) bool {
	network, rest := splitNetwork(address)
	if network == "unix" {
		return rest != ""
	}
	_, port, _ := net.SplitHostPort(rest)
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil && !strings.ContainsAny(rest, "/@")
}

func isSocket(address string) bool {
	network, _ := splitNetwork(address)
	return network == "unix"
}

func splitNetwork(address string) (network, rest string) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return "unix", strings.TrimPrefix(path, "//")
	}
	return "tcp", address
}
