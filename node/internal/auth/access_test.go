package auth_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/internal/web"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// outcome is what the guard did, whatever the handler then made of the request.
type outcome string

const (
	in      outcome = "let in"
	unknown outcome = "unauthenticated"
	denied  outcome = "denied"
)

// expected has the outcome of a request about the app shop, for each kind of caller.
type expected struct{ stranger, cart, shop, reader, admin outcome }

var (
	open      = expected{in, in, in, in, in}
	anyToken  = expected{unknown, in, in, in, in}
	seesApp   = expected{unknown, denied, in, in, in}
	usesApp   = expected{unknown, denied, in, denied, in}
	seesAll   = expected{unknown, denied, denied, in, in}
	adminOnly = expected{unknown, denied, denied, denied, in}
	peersOnly = expected{unknown, unknown, unknown, unknown, unknown}
)

var rpcs = map[string]expected{
	"grpc.health.v1.Health/Check": open,
	"grpc.health.v1.Health/List":  open,
	"grpc.health.v1.Health/Watch": open,

	"grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      anyToken,
	"grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": anyToken,

	"hotkey.v1.HotKeyService/ListMembers":  anyToken,
	"hotkey.v1.HotKeyService/ListApps":     anyToken,
	"hotkey.v1.HotKeyService/Report":       usesApp,
	"hotkey.v1.HotKeyService/Watch":        seesApp,
	"hotkey.v1.HotKeyService/ListHotKeys":  seesApp,
	"hotkey.v1.HotKeyService/Explain":      seesApp,
	"hotkey.v1.HotKeyService/ListClients":  seesApp,
	"hotkey.v1.HotKeyService/ListEvents":   seesApp,
	"hotkey.v1.HotKeyService/ListEpisodes": seesApp,
	"hotkey.v1.HotKeyService/ListTotals":   seesApp,
	"hotkey.v1.HotKeyService/Invalidate":   usesApp,
	"hotkey.v1.HotKeyService/GetRules":     seesApp,
	"hotkey.v1.HotKeyService/ApplyRules":   adminOnly,
	"hotkey.v1.HotKeyService/Pin":          adminOnly,
	"hotkey.v1.HotKeyService/Unpin":        adminOnly,
	"hotkey.v1.HotKeyService/ForgetMember": adminOnly,

	"hotkey.v1.LinkService/Discover": usesApp,
	"hotkey.v1.LinkService/Link":     usesApp,

	"hotkey.v1.PeerService/Follow":       peersOnly,
	"hotkey.v1.PeerService/Reserve":      peersOnly,
	"hotkey.v1.PeerService/Store":        peersOnly,
	"hotkey.v1.PeerService/Describe":     peersOnly,
	"hotkey.v1.PeerService/Report":       peersOnly,
	"hotkey.v1.PeerService/ListHotKeys":  peersOnly,
	"hotkey.v1.PeerService/ListEpisodes": peersOnly,
	"hotkey.v1.PeerService/ListTotals":   peersOnly,
	"hotkey.v1.PeerService/Explain":      peersOnly,
	"hotkey.v1.PeerService/Confirm":      peersOnly,
	"hotkey.v1.PeerService/ShareApps":    peersOnly,
}

var routes = map[string]expected{
	"GET /":                    open,
	"GET /healthz":             open,
	"GET /readyz":              open,
	"GET /metrics":             seesAll,
	"GET /debug/pprof/":        adminOnly,
	"POST /api/ListMembers":    anyToken,
	"POST /api/ListApps":       anyToken,
	"POST /api/Report":         usesApp,
	"POST /api/ListHotKeys":    seesApp,
	"POST /api/Explain":        seesApp,
	"POST /api/ListClients":    seesApp,
	"POST /api/ListEvents":     seesApp,
	"POST /api/ListEpisodes":   seesApp,
	"POST /api/ListTotals":     seesApp,
	"POST /api/Invalidate":     usesApp,
	"POST /api/GetRules":       seesApp,
	"POST /api/GetRulesFile":   seesApp,
	"POST /api/ApplyRules":     adminOnly,
	"POST /api/ApplyRulesFile": adminOnly,
	"POST /api/Pin":            adminOnly,
	"POST /api/Unpin":          adminOnly,
	"POST /api/ForgetMember":   adminOnly,
}

func TestEveryDoorWithEveryCredential(t *testing.T) {
	t.Parallel()
	for name, adjust := range map[string]nodetest.Option{
		"TLS":        func(*node.Config) {},
		"mutual TLS": mutual,
		"--insecure": func(c *node.Config) { c.Insecure, c.Listen, c.Security.SecretFile = true, "0.0.0.0:0", "" },
		"tokens alone": func(c *node.Config) {
			c.Security = node.Security{AdminTokenFile: c.Security.AdminTokenFile, ReadTokenFile: c.Security.ReadTokenFile, AppTokenFile: c.Security.AppTokenFile}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newKit(t)
			var security node.Security
			n := nodetest.Start(t, 1, k.secure, adjust, func(c *node.Config) {
				c.Profiles, security = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), c.Security
			}).Node(0)

			type visitor struct {
				credentials.Caller
				want func(expected) outcome
			}
			stranger := func(e expected) outcome { return e.stranger }
			visitors := map[string]visitor{
				"no token":            {k.caller(""), stranger},
				"a wrong token":       {k.caller(k.read(trial.AdminToken) + "x"), stranger},
				"the cluster secret":  {k.caller(k.read(trial.Secret)), stranger},
				"another app's token": {k.caller(k.read(trial.TokenFile("cart"))), func(e expected) outcome { return e.cart }},
				"the app's token":     {k.shop(), func(e expected) outcome { return e.shop }},
				"a read token":        {k.caller(k.read(trial.ReadToken)), func(e expected) outcome { return e.reader }},
				"the admin token":     {k.admin(), func(e expected) outcome { return e.admin }},
			}
			if security.MutualTLS {
				bare := k.admin()
				bare.TLSFiles.Cert, bare.TLSFiles.Key = "", ""
				visitors["the admin token and no certificate"] = visitor{bare, stranger}
			}
			for who, v := range visitors {
				if security.TLSCert == "" {
					v.TLSFiles = credentials.TLSFiles{}
				}
				conn := dial(t, n, v.Caller)
				if who == "the admin token" {
					require.ElementsMatch(t, slices.Collect(maps.Keys(rpcs)), servedMethods(t, conn), "each method needs a row")
				}
				for method, e := range rpcs {
					require.Equal(t, v.want(e), tryRPC(t, conn, method), "%s with %s", method, who)
				}
				require.Len(t, web.Routes(), len(routes), "each route needs a row")
				for _, route := range web.Routes() {
					name := route.Method + " " + route.Path
					require.Contains(t, routes, name, "each route needs a row")
					require.Equal(t, v.want(routes[name]), tryRoute(t, n, v.Caller, route), "%s with %s", name, who)
				}
			}
		})
	}
}

func describe[D protoreflect.Descriptor](t *testing.T, name string) D {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.Trim(strings.ReplaceAll(name, "/", "."), ".")))
	require.NoError(t, err)
	return found.(D)
}

// servedMethods asks the running node, so that no service can be overlooked.
func servedMethods(t *testing.T, conn *grpc.ClientConn) (names []string) {
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	listing, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range listing.GetListServicesResponse().GetService() {
		methods := describe[protoreflect.ServiceDescriptor](t, service.GetName()).Methods()
		for i := range methods.Len() {
			names = append(names, fmt.Sprint(service.GetName(), "/", methods.Get(i).Name()))
		}
	}
	return names
}

func tryRPC(t *testing.T, conn *grpc.ClientConn, name string) outcome {
	method := describe[protoreflect.MethodDescriptor](t, name)
	var request proto.Message = dynamicpb.NewMessage(method.Input())
	if app := method.Input().Fields().ByName("app"); app != nil {
		request.ProtoReflect().Set(app, protoreflect.ValueOfString("shop"))
	} else if "/"+name == pb.LinkService_Link_FullMethodName {
		request = &pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Hello{Hello: &pb.Hello{App: "shop", Protocol: wire.Protocol}}}}}
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: true}, "/"+name)
	require.NoError(t, err)
	if err := stream.SendMsg(request); !errors.Is(err, io.EOF) {
		require.NoError(t, err)
	}
	err = stream.RecvMsg(dynamicpb.NewMessage(method.Output()))
	result := map[codes.Code]outcome{
		codes.OK: in, codes.InvalidArgument: in, codes.NotFound: in, codes.FailedPrecondition: in,
		codes.Unauthenticated: unknown, codes.PermissionDenied: denied,
	}[status.Code(err)]
	require.NotEmpty(t, result, "%s: %v", name, err)
	return result
}

func tryRoute(t *testing.T, n *node.Node, caller credentials.Caller, route web.Route) outcome {
	body := "{}"
	if route.Kind == web.Call && describe[protoreflect.MethodDescriptor](t, route.RPC).Input().Fields().ByName("app") != nil {
		body = `{"app":"shop"}`
	}
	code := fetch(t, n, caller, route.Method, route.Path+"?seconds=1", body)
	result := map[int]outcome{
		http.StatusOK: in, http.StatusBadRequest: in, http.StatusNotFound: in,
		http.StatusInternalServerError: in, // a process takes one profile at a time
		http.StatusUnauthorized:        unknown, http.StatusForbidden: denied,
	}[code]
	require.NotEmpty(t, result, "%s: %d", route.Path, code)
	return result
}

func fetch(t *testing.T, n *node.Node, caller credentials.Caller, method, path, body string) (code int) {
	secure, err := caller.TLSFiles.Load(nil)
	require.NoError(t, err)
	scheme := "https://"
	if caller.TLSFiles.CA == "" {
		scheme = "http://"
	}
	request, err := http.NewRequestWithContext(t.Context(), method, scheme+n.HTTPAddr()+path, strings.NewReader(body))
	require.NoError(t, err)
	if caller.Token != "" {
		request.Header.Set("Authorization", "Bearer "+caller.Token)
	}
	response, err := (&http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}
