package auth_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/testkit/leak"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
)

// patience is far more than anything needs, so that a busy machine fails no test.
const patience = 45 * time.Second

func TestMain(m *testing.M) { leak.VerifyTestMain(m) }

// kit is a directory of secrets, with tokens for the apps shop and cart.
type kit struct {
	t   *testing.T
	dir string
}

func newKit(t *testing.T) kit {
	k := kit{t, t.TempDir()}
	require.NoError(t, trial.Write(k.dir, nil, []string{"shop", "cart"}))
	return k
}

func (k kit) path(name string) string { return filepath.Join(k.dir, name) }

func (k kit) read(name string) string {
	content, err := os.ReadFile(k.path(name))
	require.NoError(k.t, err)
	return strings.TrimSpace(string(content))
}

// write replaces a file in one step.
func (k kit) write(name string, lines ...string) {
	require.NoError(k.t, os.WriteFile(k.path("new"), []byte(strings.Join(lines, "\n")), 0o600))
	require.NoError(k.t, os.Rename(k.path("new"), k.path(name)))
}

func (k kit) secure(config *node.Config) {
	config.Security = node.Security{
		SecretFile: k.path(trial.Secret), AdminTokenFile: k.path(trial.AdminToken), AppTokenFile: k.path(trial.AppTokens),
		ReadTokenFile: k.path(trial.ReadToken),
		TLSCert:       k.path(trial.NodeCert), TLSKey: k.path(trial.NodeKey), TLSCA: k.path(trial.CA),
	}
}

func mutual(config *node.Config) { config.Security.MutualTLS = true }

// caller has a client certificate, and the token unless that is empty.
func (k kit) caller(token string) credentials.Caller {
	return credentials.Caller{Token: token, TLSFiles: credentials.TLSFiles{
		CA: k.path(trial.CA), Cert: k.path(trial.ClientCert), Key: k.path(trial.ClientKey),
	}}
}

func (k kit) admin() credentials.Caller { return k.caller(k.read(trial.AdminToken)) }
func (k kit) shop() credentials.Caller  { return k.caller(k.read(trial.TokenFile("shop"))) }

func dial(t *testing.T, n *node.Node, caller credentials.Caller, more ...grpc.DialOption) *grpc.ClientConn {
	options, err := caller.DialOptions(n.Addr())
	require.NoError(t, err)
	conn, err := grpc.NewClient(n.Addr(), append(append(options, grpc.WithNoProxy()), more...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// journal collects the logs of nodes.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) option() nodetest.Option {
	return func(config *node.Config) { config.Logger = slog.New(slog.NewTextHandler(j, nil)) }
}

func (j *journal) await(t *testing.T, text string, times int) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Count(j.String(), text) >= times }, patience, 10*time.Millisecond, text)
}
