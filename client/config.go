package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/wire"
)

// MaxKeyLen is the length, in bytes, of the longest key that can turn hot.
// A longer or empty key is not counted, and a Cache loads it on every read.
const MaxKeyLen = detector.MaxKeyLen

const maxNameLen = 200

// TLSFiles names PEM files. Each new connection reads them again.
type TLSFiles struct {
	// CA holds the authorities to trust, in place of the system's.
	CA string
	// Cert and Key are the certificate to present, and its private key, for mutual TLS.
	Cert, Key string
}

// Config configures a Client. It needs App, and either Nodes or Standalone.
type Config struct {
	// App names the service. Clients of one app share counts, hot keys and rules.
	App string
	// Nodes are the HOST:PORT gRPC addresses of some nodes. One is enough to find
	// the rest; more let the client start while that one is down.
	Nodes []string

	// Token is the app's token, if the cluster asks for one. TokenFile names a
	// file that holds it instead, and can be changed while the client runs.
	Token, TokenFile string
	// TLS turns TLS on. An empty tls.Config trusts the system's authorities.
	TLS *tls.Config
	// TLSFiles turns it on too, and overrides the authorities and certificate of TLS.
	TLSFiles TLSFiles
	// PlaintextToken lets the token travel without TLS to addresses other than
	// loopback, as under a service mesh that encrypts for it.
	PlaintextToken bool

	// Standalone counts and decides in this process alone, with no cluster.
	// Invalidations then reach no other process.
	Standalone bool
	// Rules are the rules of standalone mode. A cluster has its own.
	Rules []Rule

	// Name is how operators see this client. The default is host name and process id.
	Name string
	// Logger hears when the cluster is lost and found. The default is slog.Default.
	Logger *slog.Logger
	// Tracer follows the loads of all caches: see package otelhotkey. Default: none.
	Tracer Tracer
}

func (c Config) check() error {
	if err := wire.CheckName("app", c.App); err != nil {
		return err
	}
	switch {
	case c.Standalone && len(c.Nodes) > 0:
		return errors.New("set Config.Nodes or Config.Standalone, not both")
	case !c.Standalone && len(c.Nodes) == 0:
		return errors.New("no node addresses in Config.Nodes; to run without a cluster, set Config.Standalone")
	case !c.Standalone && len(c.Rules) > 0:
		return errors.New("only standalone mode uses Config.Rules; a cluster takes rules from `hotkey rules apply`")
	case len(c.Name) > maxNameLen:
		return fmt.Errorf("the client's name is longer than %d bytes", maxNameLen)
	}
	for _, address := range c.Nodes {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.ContainsAny(address, "/ ,") {
			return fmt.Errorf("the node address %q is not HOST:PORT", address)
		}
	}
	return c.caller().Check(c.Nodes)
}

func (c Config) caller() credentials.Caller {
	return credentials.Caller{Token: c.Token, TokenFile: c.TokenFile, TLS: c.TLS, TLSFiles: credentials.TLSFiles(c.TLSFiles), PlaintextToken: c.PlaintextToken}
}

func (c Config) withDefaults() Config {
	if c.Name == "" {
		host, _ := os.Hostname()
		c.Name = fmt.Sprintf("%.150s-%d", host, os.Getpid())
	}
	c.Name = strings.ToValidUTF8(c.Name, "?")
	c.Nodes = slices.Clone(c.Nodes)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}
