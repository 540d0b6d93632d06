package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisproxy"
)

type proxyCmd struct {
	Upstream proxyRedisFlags `embed:"" group:"Redis"`

	Listen       string        `group:"Clients" default:"127.0.0.1:7379" help:"The address for Redis clients: HOST:PORT, or unix:PATH."`
	Ports        portRange     `group:"Clients" default:"20000-24999" help:"The ports that stand for the servers of a Cluster or of Sentinels."`
	Announce     string        `group:"Clients" placeholder:"HOST" help:"The host that clients are told to find those ports at. Default: that of --listen."`
	MaxClients   int           `group:"Clients" default:"10000" help:"The most connections of clients."`
	DrainTimeout time.Duration `group:"Clients" default:"10s" help:"How long a stop waits for commands in flight."`

	Cache  []string      `group:"Cache" sep:"none" placeholder:"PREFIX" help:"Serve keys with this prefix from memory. Repeat it for more. Without it, reads are only counted."`
	Keep   string        `group:"Cache" enum:"hot,all" default:"hot" help:"Which of those keys to keep: hot or all."`
	Memory byteSize      `group:"Cache" default:"64MiB" help:"The most bytes of replies to keep."`
	MaxAge time.Duration `group:"Cache" placeholder:"DURATION" help:"The longest that a reply is kept, which bounds changes that Redis does not announce. Default: within 5s."`

	Nodes []string `default:"${dev_nodes}" placeholder:"HOST:PORT" help:"The gRPC addresses of some nodes. None has to be up. Default: those of 'hotkey dev'."`
	App   string   `default:"redis" help:"The app. All proxies of one Redis must name the same."`
	HTTP  string   `placeholder:"HOST:PORT" help:"The address for /metrics, /healthz and /readyz. Default: none."`

	Credentials   credentialFlags `embed:"" group:"Security"`
	ListenTLSCert string          `group:"Security" name:"listen-tls-cert" placeholder:"FILE" help:"The proxy's certificate, which turns on TLS towards clients."`
	ListenTLSKey  string          `group:"Security" name:"listen-tls-key" placeholder:"FILE" help:"The key of --listen-tls-cert."`
	ListenTLSCA   string          `group:"Security" name:"listen-tls-ca" placeholder:"FILE" help:"Require of clients a certificate from these authorities."`
	Insecure      bool            `group:"Security" help:"Serve a Redis that asks for no password, even to those who could not reach it without the proxy."`

	logFlags `set:"log_level=info"`
}

func (c *proxyCmd) Run(ctx context.Context, con console) error {
	config, err := c.config()
	if err != nil {
		return err
	}
	config.Logger = c.logger(con.err)
	sdkConfig, err := (&clusterFlags{Nodes: c.Nodes, Credentials: c.Credentials}).clientConfig(c.App)
	if err != nil {
		return err
	}
	sdkConfig.Logger = config.Logger
	sdk, err := client.New(sdkConfig)
	if err != nil {
		return err
	}
	defer sdk.Close() // what it could not send to a cluster that is down is no failure of the proxy

	proxy, err := redisproxy.Start(sdk, config)
	if err != nil {
		return err
	}
	stopHTTP, err := serveProxyHTTP(ctx, c.HTTP, sdk, proxy, config.Logger)
	if err != nil {
		return errors.Join(err, proxy.Shutdown(ctx))
	}
	defer stopHTTP()

	<-ctx.Done()
	config.Logger.Info("draining", "clients", proxy.Stats().Clients)
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.DrainTimeout)
	defer cancel()
	if err := proxy.Shutdown(drain); err != nil {
		config.Logger.Warn("closed connections that were still waiting for Redis", "drain_timeout", c.DrainTimeout)
	}
	return nil
}

func (c *proxyCmd) config() (redisproxy.Config, error) {
	config, err := c.Upstream.config()
	config.Listen, config.Announce, config.FirstPort, config.LastPort = c.Listen, c.Announce, c.Ports.first, c.Ports.last
	config.ListenTLS = client.TLSFiles{CA: c.ListenTLSCA, Cert: c.ListenTLSCert, Key: c.ListenTLSKey}
	config.MaxClients, config.Insecure = c.MaxClients, c.Insecure
	config.Prefixes, config.MaxBytes, config.MaxAge = c.Cache, int64(c.Memory), c.MaxAge
	if c.Keep == "all" {
		config.Keep = client.KeepAll
	}
	return config, err
}

// portRange is spelt like 7380-7399.
type portRange struct{ first, last uint16 }

func (r *portRange) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return fmt.Errorf("%q is not a range such as 7380-7399", text)
	}
	r.first, r.last = uint16(first), uint16(last)
	return nil
}
