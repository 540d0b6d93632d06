package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestTokens(t *testing.T) {
	const adminToken, appToken = "admin-0123456789abcdef0123456789", "shop-0123456789abcdef0123456789"
	p := newPage(t)
	cluster := nodetest.Start(t, 1, shopRules, func(config *node.Config) {
		config.Security = node.Security{AdminToken: adminToken, AppToken: "shop:" + appToken, Secret: "secret-0123456789abcdef0123456789"}
	})
	signIn := func(token string) {
		p.await("#sign-in", "needs a token")
		p.fill("#sign-in input", token)
		p.press(kb.Enter)
	}
	pin := func() {
		p.click("#to-rules")
		p.await("#pins", "No pins")
		p.fill("#pin [name=key]", "product:7")
		p.press(kb.Enter)
	}
	p.open(dashboard(cluster))
	signIn("wrong")
	p.await("#sign-in-problem", "The token is wrong")
	p.look("sign-in")

	signIn(" " + appToken + " ")
	p.await("#hot", "Nothing is hot")
	require.NotContains(t, eval[string](p, "location.href + document.cookie + JSON.stringify(localStorage)"), appToken)
	run(p, chromedp.Reload())
	pin()
	p.await("#pin-outcome", "needs an admin token")
	p.open(dashboard(cluster) + "#app=cart")
	p.await("#hot", `reaches only the app "shop"`)
	p.await("#nodes", "node-0")

	p.click("#sign-out")
	signIn(adminToken)
	pin()
	p.await("#pins", "product:7")
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	p := newPage(t)
	cluster := nodetest.Start(t, 1, func(config *node.Config) { config.HTTPHosts = []string{"ours.test"} })
	byName := func(name string) string { return strings.Replace(dashboard(cluster), "127.0.0.1", name, 1) }

	// Another port of the same host is another origin.
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>another site") }))
	defer site.Close()
	p.open(site.URL)
	const post = `fetch(%q, {method: "POST", mode: "no-cors", body: '{"app": "shop", "keys": ["k"]}'}).then(() => true, () => true)`
	pins := func() []*pb.KeyPin {
		rules, err := cluster.API(0).GetRules(t.Context(), &pb.GetRulesRequest{App: "shop"})
		require.NoError(t, err)
		return rules.GetPins()
	}
	eval[bool](p, post, dashboard(cluster)+"api/Pin")
	eval[bool](p, post, byName("ours.test")+"api/Pin")
	require.Empty(t, pins())

	p.open(byName("theirs.test"))
	p.await("body", "does not go by the name.*--http-host")

	p.open(byName("ours.test"))
	p.await("#choose", "No app")
	eval[bool](p, post, "api/Pin")
	require.Len(t, pins(), 1, "the page itself may make that request")
}
