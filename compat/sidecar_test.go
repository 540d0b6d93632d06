package compat_test

import (
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
)

// Each proxy has a range to itself, so that a restart gives it the same ports whatever the others do.
const firstPort, portsEach = 30_000, 20

var sidecars atomic.Int32

// sidecar is a proxy with an SDK client of its own.
type sidecar struct {
	t      *testing.T
	client *client.Client
	config redisproxy.Config
	proxy  *redisproxy.Proxy
}

func startSidecar(t *testing.T, nodes []string, config redisproxy.Config) *sidecar {
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	c, err := client.New(client.Config{App: app, Nodes: nodes, Logger: logger})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	require.NoError(t, c.WaitReady(t.Context()))
	config.Listen, config.Prefixes, config.Logger = freeport.Address(t), []string{prefix}, logger
	config.FirstPort = uint16(firstPort + portsEach*sidecars.Add(1))
	config.LastPort = config.FirstPort + portsEach - 1
	s := &sidecar{t: t, client: c, config: config}
	s.start()
	return s
}

func (s *sidecar) start() {
	proxy, err := redisproxy.Start(s.client, s.config)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = proxy.Shutdown(s.t.Context()) })
	s.proxy = proxy
}

// restart does not drain, as after a crash.
func (s *sidecar) restart() {
	over, cancel := context.WithCancel(s.t.Context())
	cancel()
	_ = s.proxy.Shutdown(over)
	freeport.AwaitRelease(s.t, s.config.Listen)
	s.start()
}

// as returns the proxy's address as a target.
func (s *sidecar) as(to target) target {
	addr := netip.MustParseAddrPort(s.proxy.Addr())
	to.Host, to.Port = addr.Addr().String(), int(addr.Port())
	return to
}
