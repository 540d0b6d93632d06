package e2e

import (
	"crypto/tls"
	"flag"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const pathPrefix = "/tools/hotkey"

// route is how the browser reaches a node.
type route struct{ tls, prefix bool }

// Tests take the hardest route unless told otherwise. TestThePlainerRoutes visits the others.
var (
	overTLS      = flag.Bool("tls", true, "reach the dashboard over TLS")
	behindPrefix = flag.Bool("prefix", true, "reach the dashboard through a proxy, under a path prefix")
)

// secrets is the directory of the certificates that all nodes and proxies share.
var secrets string

func nodeTLS() (*tls.Config, error) {
	return credentials.TLSFiles{
		CA: filepath.Join(secrets, trial.CA), Cert: filepath.Join(secrets, trial.NodeCert), Key: filepath.Join(secrets, trial.NodeKey),
	}.Load(nil)
}

// site is a cluster, with a proxy in front of its first node.
type site struct {
	*nodetest.Cluster
	t   *testing.T
	tls *tls.Config // nil for plaintext
	// url is the dashboard by the test's route, and proxied is always through the proxy.
	url, proxied string
	fault        atomic.Pointer[fault]
}

// fault handles the proxy's requests in its stead.
type fault func(w http.ResponseWriter, r *http.Request, node http.Handler)

func startSite(t *testing.T, size int, options ...nodetest.Option) *site {
	return startSiteBy(t, route{*overTLS, *behindPrefix}, size, options...)
}

func startSiteBy(t *testing.T, by route, size int, options ...nodetest.Option) *site {
	s, direct := &site{t: t}, &url.URL{Scheme: "http", Path: "/"}
	if by.tls {
		config, err := nodeTLS()
		require.NoError(t, err)
		s.tls, direct.Scheme = config, "https"
		options = append(options, func(config *node.Config) {
			security := &config.Security
			security.TLSCA = filepath.Join(secrets, trial.CA)
			security.TLSCert, security.TLSKey = filepath.Join(secrets, trial.NodeCert), filepath.Join(secrets, trial.NodeKey)
		})
	}
	s.Cluster = nodetest.Start(t, size, options...)
	direct.Host = s.Node(0).HTTPAddr()
	s.url, s.proxied = direct.String(), s.startProxy(direct)+pathPrefix+"/"
	if by.prefix {
		s.url = s.proxied
	}
	return s
}

// startProxy serves nothing outside its prefix, and passes the Host header on.
func (s *site) startProxy(target *url.URL) string {
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, forward.ErrorLog = &http.Transport{TLSClientConfig: s.tls.Clone()}, log.New(io.Discard, "", 0)
	proxy := httptest.NewUnstartedServer(http.StripPrefix(pathPrefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handle := s.fault.Load(); handle != nil {
			(*handle)(w, r, forward)
			return
		}
		forward.ServeHTTP(w, r)
	})))
	proxy.Config.ErrorLog = forward.ErrorLog
	if proxy.TLS = s.tls.Clone(); proxy.TLS != nil {
		proxy.StartTLS()
	} else {
		proxy.Start()
	}
	s.t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy.URL
}

func (s *site) breakWith(f fault) { s.fault.Store(&f) }

func (s *site) mend() { s.fault.Store(nil) }

func (s *site) transport() grpc.DialOption {
	if s.tls == nil {
		return grpc.WithTransportCredentials(insecure.NewCredentials())
	}
	return grpc.WithTransportCredentials(grpccredentials.NewTLS(s.tls))
}

func (s *site) API(i int) pb.HotKeyServiceClient { return s.Cluster.API(i, s.transport()) }

// client starts an SDK client of the shop.
func (s *site) client(name string) *client.Client {
	c, err := client.New(client.Config{App: "shop", Name: name, Nodes: s.Addrs(), TLS: s.tls, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (s *site) pin(request *pb.PinRequest) {
	s.t.Helper()
	request.App = "shop"
	_, err := s.API(0).Pin(s.t.Context(), request)
	require.NoError(s.t, err)
}

func (s *site) rulesAndPins() *pb.GetRulesResponse {
	s.t.Helper()
	inForce, err := s.API(0).GetRules(s.t.Context(), &pb.GetRulesRequest{App: "shop"})
	require.NoError(s.t, err)
	return inForce
}
