package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/auth"
)

// Defaults of a Config.
const (
	DefaultCluster     = "hotkey"
	DefaultMemory      = 256 << 20
	DefaultHistorySize = 256 << 20
	DefaultHistoryKeep = 7 * 24 * time.Hour
)

const (
	freeLoopbackPort = "127.0.0.1:0"
	minMemory        = 1 << 20
	minHistorySize   = 4 << 20
)

// Config configures a node. Name and DataDir are required. Errors name each
// field by the flag of `hotkey serve` that sets it.
type Config struct {
	// Name must be unique in the cluster. It decides which keys the node owns.
	Name string
	// DataDir holds the node's id, roster, rules, pins and history. It is made if need be.
	DataDir string
	// Cluster keeps clusters apart: a node refuses those with another name.
	Cluster string

	// Listen (gRPC), Gossip (TCP and UDP) and HTTP are the addresses to bind.
	// The default of each is a free loopback port.
	Listen, Gossip, HTTP string
	// Advertise is the gRPC address that clients and peers dial, and may have a
	// host name. GossipAdvertise must be an IP and port. Both default to what is bound.
	Advertise, GossipAdvertise string

	// Security must have a secret, TLS and an admin token if any address is not loopback.
	Security Security
	// Insecure waives that. It switches off nothing that Security sets.
	Insecure bool

	// Join lists gossip addresses of other nodes. A name may resolve to many.
	Join []string
	// Expect is how many new nodes, this one included, may found a cluster among
	// themselves. A low value starts sooner; one above half the cluster's size
	// rules out two clusters that do not know of each other. The default is 2,
	// or 1 for a node that never had Join or a peer.
	Expect int

	// InitialRules apply, by app, until rules are first applied to that app.
	InitialRules map[string]*detector.Rules
	// Memory caps the window table, at detector.BytesPerKey a key. With too
	// little, keys that are read slowly lose their counts.
	Memory int64
	// MaxHotKeys caps each app's hot set, which every client holds.
	// The default is detector.DefaultMaxHot.
	MaxHotKeys int

	// HistorySize caps the file of episodes, which all apps share, and HistoryKeep is
	// how long one stays after its end. With NoHistory the node stores none.
	HistorySize int64
	HistoryKeep time.Duration
	NoHistory   bool

	// HTTPHosts are the names that browsers and scrapers may use for this node,
	// besides IP addresses, localhost and the hosts of HTTP and Advertise.
	HTTPHosts []string
	// Profiles, if set, serves /debug/pprof/ to admins. This package does not import
	// net/http/pprof, which would expose profiles on its importer's default mux.
	Profiles http.Handler

	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Cluster = cmp.Or(c.Cluster, DefaultCluster)
	c.Listen = cmp.Or(c.Listen, freeLoopbackPort)
	c.Gossip = cmp.Or(c.Gossip, freeLoopbackPort)
	c.HTTP = cmp.Or(c.HTTP, freeLoopbackPort)
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.MaxHotKeys = cmp.Or(c.MaxHotKeys, detector.DefaultMaxHot)
	c.HistorySize = cmp.Or(c.HistorySize, DefaultHistorySize)
	c.HistoryKeep = cmp.Or(c.HistoryKeep, DefaultHistoryKeep)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("node", c.Name)
	return c
}

func (c Config) check() error {
	problems := []error{wire.CheckName("node", c.Name), wire.CheckName("cluster", c.Cluster), auth.Config(c.Security).Check(len(c.Join) > 0)}
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	refuse(c.DataDir == "", "--data is empty")
	refuse(c.Expect < 0, "--expect is negative")
	refuse(c.MaxHotKeys < 0, "--max-hot-keys is negative")
	refuse(c.Memory < minMemory, "--memory is %d bytes; it must be at least 1 MiB", c.Memory)
	refuse(c.HistorySize < minHistorySize, "--history-size is %d bytes; it must be at least 4 MiB, and --no-history stores none", c.HistorySize)
	refuse(c.HistoryKeep < 0, "--history-keep is negative")
	refuse(c.Advertise != "" && !dialable(c.Advertise), "--advertise %q is not a HOST:PORT that others can dial", c.Advertise)
	_, err := netip.ParseAddrPort(c.GossipAdvertise)
	refuse(c.GossipAdvertise != "" && (err != nil || !dialable(c.GossipAdvertise)), "--gossip-advertise %q is not an IP:PORT that others can dial", c.GossipAdvertise)
	for _, seed := range c.Join {
		refuse(!dialable(seed), "--join %q is not the HOST:PORT of a node's gossip", seed)
	}
	for _, host := range c.HTTPHosts {
		refuse(host == "" || strings.ContainsAny(host, "/* "), "--http-host %q is not a host name", host)
	}
	for app, rules := range c.InitialRules {
		problems = append(problems, wire.CheckName("app", app))
		refuse(rules == nil, "the initial rules of app %q are nil", app)
	}
	return errors.Join(problems...)
}

func dialable(address string) bool {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	return err == nil && portErr == nil && port != 0 && host != "" && !net.ParseIP(host).IsUnspecified()
}

// bindAddress resolves an address to bind, so that what is checked is what is bound.
func bindAddress(flag, address string) (netip.AddrPort, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s: %w", flag, err)
	}
	if resolved.IP == nil {
		resolved.IP = net.IPv4zero
	}
	return netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), uint16(resolved.Port)), nil
}

// checkExposure keeps a node that lacks credentials to loopback.
func (c Config) checkExposure(grpcAt, httpAt, gossipAt netip.AddrPort) error {
	flags, binds := []string{"--listen", "--http", "--gossip"}, []netip.AddrPort{grpcAt, httpAt, gossipAt}
	exposed := slices.IndexFunc(binds, func(at netip.AddrPort) bool { return !at.Addr().IsLoopback() })
	lacks := strings.Join(auth.Config(c.Security).Lacks(), ", ")
	switch {
	case exposed < 0 || lacks == "":
	case c.Insecure:
		c.Logger.Warn("listening beyond loopback with --insecure", "lacks", lacks)
	default:
		return fmt.Errorf("%s %s is not a loopback address, so the node needs %s; `hotkey secrets DIR` makes them, and --insecure starts without", flags[exposed], binds[exposed], lacks)
	}
	return nil
}
