package auth_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/internal/auth"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	k.write("empty")
	token := k.read(trial.AdminToken)
	for want, spoil := range map[string]func(*node.Config, *node.Security){
		"needs a cluster secret (--secret-file); ": func(c *node.Config, s *node.Security) { c.Gossip, s.SecretFile = "0.0.0.0:0", "" },
		"needs TLS (--tls-cert, --tls-key); ":      func(c *node.Config, s *node.Security) { c.HTTP, s.TLSCert, s.TLSKey, s.TLSCA = ":0", "", "", "" },
		"needs an admin token (--admin-token-file); ": func(c *node.Config, s *node.Security) {
			c.Listen, s.AdminTokenFile, s.ReadTokenFile, s.AppTokenFile = "[::]:0", "", "", ""
		},
		"app tokens need an admin token": func(_ *node.Config, s *node.Security) { s.AdminTokenFile = "" },
		"--join needs a cluster secret":  func(c *node.Config, s *node.Security) { c.Join, s.SecretFile = []string{"127.0.0.1:1"}, "" },
		"--mutual-tls needs --tls-ca":    func(_ *node.Config, s *node.Security) { s.MutualTLS, s.TLSCA = true, "" },
		"need --tls-cert and --tls-key":  func(_ *node.Config, s *node.Security) { s.TLSCert, s.TLSKey = "", "" },
		"only one is given":              func(_ *node.Config, s *node.Security) { s.TLSKey = "" },
		"private key does not match":     func(_ *node.Config, s *node.Security) { s.TLSKey = k.path(trial.ClientKey) },
		"holds no PEM certificate":       func(_ *node.Config, s *node.Security) { s.TLSCA = k.path("empty") },
		"the admin token is empty":       func(_ *node.Config, s *node.Security) { s.AdminTokenFile = k.path("empty") },
		"cluster secret: it is empty":    func(_ *node.Config, s *node.Security) { s.SecretFile = k.path("empty") },
		"a value or a file, not both":    func(_ *node.Config, s *node.Security) { s.AdminToken = token },
		"must be written APP:TOKEN":      func(_ *node.Config, s *node.Security) { s.AppTokenFile = k.path(trial.TokenFile("shop")) },
		"have the same token":            func(_ *node.Config, s *node.Security) { s.AppTokenFile, s.AppToken = "", "shop:"+token },
		"is the cluster secret":          func(_ *node.Config, s *node.Security) { s.SecretFile = s.AdminTokenFile },
	} {
		config := node.Config{Name: "n", DataDir: t.TempDir()}
		k.secure(&config)
		spoil(&config, &config.Security)
		_, err := node.Start(config)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), token)
	}
}

func TestAMethodOutsideThePolicyIsClosed(t *testing.T) {
	guard, err := auth.New(auth.Config{}, slog.Default())
	require.NoError(t, err)
	_, err = guard.Unary(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: "/hotkey.v1.HotKeyService/New"}, nil)
	require.Equal(t, codes.PermissionDenied, status.Code(err))
}

func TestAnAppTokenLearnsOfNoOtherApp(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	n := nodetest.Start(t, 1, k.secure, nodetest.Rules("shop"), nodetest.Rules("cart")).Node(0)
	apps := func(caller credentials.Caller) []string {
		list, err := pb.NewHotKeyServiceClient(dial(t, n, caller)).ListApps(t.Context(), &pb.ListAppsRequest{})
		require.NoError(t, err)
		return list.GetApps()
	}
	require.Equal(t, []string{"cart", "shop"}, apps(k.admin()))
	require.Equal(t, []string{"shop"}, apps(k.shop()))
}

func TestTheSDKSaysWhyItIsRefused(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	config := client.Config{App: "cart", Nodes: []string{"192.0.2.1:7401"}, Token: k.shop().Token}
	_, err := client.New(config)
	require.ErrorContains(t, err, "the token would travel unencrypted")

	var log journal
	config.Nodes, config.TLSFiles = nodetest.Start(t, 1, k.secure).Addrs(), client.TLSFiles(k.shop().TLSFiles)
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	c, err := client.New(config)
	require.NoError(t, err)
	defer c.Close()
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		return strings.Contains(fmt.Sprint(c.WaitReady(ctx)), `this token reaches only the app "shop"`)
	}, patience, 10*time.Millisecond)
	require.NotContains(t, log.String(), config.Token)
}

func TestACertificateOfAnotherAuthorityIsRefused(t *testing.T) {
	t.Parallel()
	k, other := newKit(t), newKit(t)
	n := nodetest.Start(t, 1, k.secure, mutual).Node(0)
	caller := k.admin()
	caller.TLSFiles.Cert, caller.TLSFiles.Key = other.path(trial.ClientCert), other.path(trial.ClientKey)
	require.Equal(t, unknown, tryRPC(t, dial(t, n, caller), "hotkey.v1.HotKeyService/ListApps"))
}

func TestANodeWithoutTheSecretCannotJoin(t *testing.T) {
	t.Parallel()
	for name, security := range map[string]node.Security{"another": {Secret: "another-secret-altogether"}, "none": {}} {
		t.Run(name, func(t *testing.T) {
			cluster := nodetest.Start(t, 1, func(c *node.Config) { c.Security.Secret = "the-secret-of-the-cluster" })
			var log journal
			cluster.Add(log.option(), func(c *node.Config) { c.Security = security })
			log.await(t, "all nodes need the same cluster secret", 1)
			members, err := cluster.API(0).ListMembers(t.Context(), &pb.ListMembersRequest{})
			require.NoError(t, err)
			require.Len(t, members.GetMembers(), 1)
		})
	}
}

func TestAPeersProofHoldsOnlyOnItsOwnConnection(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	var config node.Config
	k.secure(&config)
	guard, err := auth.New(auth.Config(config.Security), slog.Default())
	require.NoError(t, err)
	n := nodetest.Start(t, 1, k.secure).Node(0)
	describe := func(conn *grpc.ClientConn) codes.Code {
		_, err := pb.NewPeerServiceClient(conn).Describe(t.Context(), &pb.DescribeRequest{})
		return status.Code(err)
	}

	headers := make(chan string, 1)
	recorder := grpc.NewServer(grpc.Creds(grpccredentials.NewTLS(guard.ServerTLS())), grpc.UnknownServiceHandler(func(_ any, s grpc.ServerStream) error {
		headers <- metadata.ValueFromIncomingContext(s.Context(), "authorization")[0]
		return nil
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = recorder.Serve(listener) }()
	defer recorder.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), guard.PeerOptions()...)
	require.NoError(t, err)
	defer conn.Close()
	describe(conn)
	header := <-headers

	require.NotContains(t, header, k.read(trial.Secret))
	replay := grpc.WithPerRPCCredentials(credentials.Header(func(context.Context) (string, error) { return header, nil }))
	require.Equal(t, codes.Unauthenticated, describe(dial(t, n, k.caller(""), replay)))
	require.Equal(t, codes.OK, describe(dial(t, n, credentials.Caller{}, guard.PeerOptions()...)))
}

func TestACertificateThatPeersWillRefuseIsReported(t *testing.T) {
	t.Parallel()
	var log journal
	nodetest.Start(t, 1, newKit(t).secure, log.option(), func(c *node.Config) { c.Security.TLSServerName = "elsewhere.test" })
	log.await(t, "certificate is valid for localhost, not elsewhere.test", 1)
}

func TestChangesAreLoggedWithWhoMadeThem(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	admin := k.admin()
	k.write(trial.AdminToken, "alice:"+admin.Token)
	noTokens := func(c *node.Config) {
		c.Security.AdminTokenFile, c.Security.ReadTokenFile, c.Security.AppTokenFile = "", "", ""
	}
	for _, test := range []struct {
		options []nodetest.Option
		caller  credentials.Caller
		who     string
	}{
		{nil, credentials.Caller{}, `by=anonymous from=127.0.0.1:\d+`},
		{[]nodetest.Option{k.secure}, admin, `by=alice from=127.0.0.1:\d+`},
		{[]nodetest.Option{k.secure, mutual, noTokens}, k.caller(""), `by="CN=hotkey client" from=127.0.0.1:\d+ certificate="CN=hotkey client"`},
	} {
		var log journal
		n := nodetest.Start(t, 1, append(test.options, log.option())...).Node(0)
		api := pb.NewHotKeyServiceClient(dial(t, n, test.caller))
		for _, dryRun := range []bool{true, false} {
			_, err := api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "shop", DryRun: dryRun})
			require.NoError(t, err)
		}
		_, err := api.Pin(t.Context(), &pb.PinRequest{App: "shop", Keys: []string{"session:hush"}})
		require.NoError(t, err)
		_, err = api.ForgetMember(t.Context(), &pb.ForgetMemberRequest{Name: "gone"})
		require.Error(t, err)
		require.Equal(t, http.StatusOK, fetch(t, n, test.caller, http.MethodPost, "/api/Unpin", `{"app":"shop","keys":["session:hush"]}`))

		require.Regexp(t, `action="apply rules" app=shop rules=0 changes=0 version=1 `+test.who+` result=OK`, log.String())
		require.Regexp(t, `action=pin app=shop keys=1 `+test.who+` result=OK`, log.String())
		require.Regexp(t, `action=unpin app=shop keys=1 `+test.who+` result=OK`, log.String())
		require.Regexp(t, `action="forget member" member=gone `+test.who+` result=NotFound`, log.String())
		require.Equal(t, 4, strings.Count(log.String(), "msg=audit"))
		require.NotContains(t, log.String(), "hush")
		require.NotContains(t, log.String(), admin.Token)
	}
}
