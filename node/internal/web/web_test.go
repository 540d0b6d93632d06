package web_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/internal/web"
	"github.com/hotkey/hotkey/node/nodetest"
)

type request struct {
	method, path, host, body string
	header                   http.Header
}

type response struct {
	status int
	header http.Header
	body   string
}

// send goes to the node's own address, whatever host the request names.
func send(t *testing.T, n *node.Node, r request) response {
	t.Helper()
	outgoing, err := http.NewRequestWithContext(t.Context(), cmp.Or(r.method, http.MethodGet), "http://"+n.HTTPAddr()+r.path, strings.NewReader(r.body))
	require.NoError(t, err)
	outgoing.Host, outgoing.Header = r.host, r.header
	incoming, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(outgoing)
	require.NoError(t, err)
	defer incoming.Body.Close()
	body, err := io.ReadAll(incoming.Body)
	require.NoError(t, err)
	return response{incoming.StatusCode, incoming.Header, string(body)}
}

func post(t *testing.T, n *node.Node, method, body string) response {
	t.Helper()
	return send(t, n, request{method: http.MethodPost, path: "/api/" + method, body: body})
}

func TestOnlyProbesAnswerUnderAnUnknownName(t *testing.T) {
	n := nodetest.Start(t, 1, func(config *node.Config) { config.Profiles = http.NotFoundHandler() }).Node(0)
	for _, route := range web.Routes() {
		want := http.StatusMisdirectedRequest
		if route.Kind == web.Probe {
			want = http.StatusOK
		}
		require.Equal(t, want, send(t, n, request{method: route.Method, path: route.Path, host: "other.test"}).status, route.Path)
	}
}

func TestKnownNames(t *testing.T) {
	n := nodetest.Start(t, 1, func(config *node.Config) {
		config.Advertise, config.HTTPHosts = "node-0.test:7401", []string{"Dash.test"}
	}).Node(0)
	for host, known := range map[string]bool{
		"localhost:1": true, "192.0.2.1": true, "[::1]:7601": true, "node-0.test:7601": true, "dash.TEST.": true,
		"localhost.other.test": false, "127.0.0.1.other.test": false, "sub.dash.test": false, ":80": false,
	} {
		require.Equal(t, known, send(t, n, request{path: "/metrics", host: host}).status == http.StatusOK, host)
	}
}

func TestCallsFromOtherSitesAreRefused(t *testing.T) {
	n := nodetest.Start(t, 1).Node(0)
	for _, route := range web.Routes() {
		if route.Kind != web.Call {
			continue
		}
		for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"http://other.test"}}} {
			require.Equal(t, http.StatusForbidden, send(t, n, request{method: route.Method, path: route.Path, body: "{}", header: header}).status, route.Path)
		}
		require.Equal(t, http.StatusNotFound, send(t, n, request{path: route.Path}).status, "a link must not call %s", route.Path)
	}
}

func TestPageComesWithItsPolicy(t *testing.T) {
	page := send(t, nodetest.Start(t, 1).Node(0), request{path: "/"})
	require.Contains(t, page.body, "<title>hotkey</title>")
	require.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	require.NotContains(t, page.header.Get("Content-Security-Policy"), "unsafe")
}

func TestImportingTheNodeExposesNoProfiles(t *testing.T) {
	_, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil))
	require.Empty(t, pattern)
}

func TestNodeIsAliveBeforeItIsReady(t *testing.T) {
	cluster := nodetest.Start(t, 0)
	n := cluster.Node(cluster.Add(func(config *node.Config) { config.Expect = 2 }))
	require.Equal(t, http.StatusOK, send(t, n, request{path: "/healthz"}).status)
	require.Equal(t, http.StatusServiceUnavailable, send(t, n, request{path: "/readyz"}).status)
	cluster.Add()
	cluster.WaitReady()
	require.Equal(t, http.StatusOK, send(t, n, request{path: "/readyz"}).status)
}

func TestBadCallsNameTheirCause(t *testing.T) {
	n := nodetest.Start(t, 1).Node(0)
	const limit = 4 << 20
	padded := func(size int) string { return strings.Repeat(" ", size-len("{}")) + "{}" }
	for _, c := range []struct {
		method, body string
		status       int
		says         string
	}{
		{"ListApps", padded(limit), http.StatusOK, `"apps"`},
		{"ListApps", padded(limit + 1), http.StatusRequestEntityTooLarge, "limit of 4 MiB"},
		{"Explain", `{"app": "shop", "kye": "k"}`, http.StatusBadRequest, "kye"},
		{"Explain", `{"app": "shop"}`, http.StatusBadRequest, "empty"},
		{"ForgetMember", `{"name": "nobody"}`, http.StatusNotFound, "nobody"},
		{"GetRulesFile", `{"app":`, http.StatusBadRequest, "unexpected EOF"},
		{"ApplyRulesFile", `{"app": "shop", "text": "app: shop\nrules:\n  - prefix: a\n    window: soon"}`, http.StatusBadRequest, "line 4: window"},
		{"ApplyRulesFile", `{"app": "shop", "text": "app: cart\nrules: []"}`, http.StatusBadRequest, "you are editing app shop"},
		{"ApplyRulesFile", `{"app": "shop", "text": "app: shop\nrules: []", "version": "7"}`, http.StatusConflict, "stale version"},
		{"ApplyRulesFile", `{"app": "shop", "text": "app: shop\nversion: 7\nrules: []", "version": "0"}`, http.StatusConflict, "stale version"},
		{"ApplyRulesFile", `{"app": "shop", "text": "app: shop\nrules: []", "dry_run": true}`, http.StatusBadRequest, "dry_run"},
	} {
		got := post(t, n, c.method, c.body)
		require.Equal(t, c.status, got.status, got.body)
		require.Contains(t, got.body, c.says)
	}
	require.JSONEq(t, `{"app": "shop", "text": "app: shop\nrules: []\n", "version": "0"}`, post(t, n, "GetRulesFile", `{"app": "shop"}`).body)
}

func TestDifferenceShowsAddedEditedAndRemovedRules(t *testing.T) {
	n := nodetest.Start(t, 1).Node(0)
	apply := func(rules string) string {
		body, err := json.Marshal(map[string]string{"app": "shop", "text": "app: shop\nrules: " + rules})
		require.NoError(t, err)
		return post(t, n, "ApplyRulesFile", string(body)).body
	}
	apply("[{key: edited}, {key: removed}, {key: kept}]")
	const defaults = `\n    threshold: 1000\n    window: 10s\n    hold: 1m\n    mode: `
	require.JSONEq(t, `{"version": "2", "changes": [
		{"before": "", "after": "  - key: \"added\"`+defaults+`cache\n"},
		{"before": "  - key: \"edited\"`+defaults+`cache\n", "after": "  - key: \"edited\"`+defaults+`observe\n"},
		{"before": "  - key: \"removed\"`+defaults+`cache\n", "after": ""}
	]}`, apply("[{key: added}, {key: edited, mode: observe}, {key: kept}]"))
}
