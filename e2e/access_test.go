package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node"
)

func TestTokens(t *testing.T) {
	const adminToken, appToken = "admin-0123456789abcdef0123456789", "shop-0123456789abcdef0123456789"
	p := newPage(t)
	s := startSite(t, 1, shopRules, func(config *node.Config) {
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
	p.open(s.url)
	signIn("wrong")
	p.await("#sign-in-problem", "The token is wrong")
	p.look("sign-in")

	signIn(" " + appToken + " ")
	p.await("#hot", "Nothing is hot")
	require.NotContains(t, eval[string](p, "location.href + document.cookie + JSON.stringify(localStorage)"), appToken)
	run(p, chromedp.Reload())
	pin()
	p.await("#pin-outcome", "needs an admin token")
	p.open(s.url + "#app=cart")
	p.await("#hot", `reaches only the app "shop"`)
	p.await("#nodes", "node-0")

	// Signing out reloads the page, and until then the old one may ask for a token too.
	signOut := chromedp.Evaluate[chromedp.Void](`document.querySelector("#sign-out").click()`)
	p.await("#sign-out", "Sign out")
	run(p, chromedp.WaitEvent(cdppage.LoadEventFired, func(cdppage.EventLoadEventFired) bool { return true }, signOut))
	signIn(adminToken)
	pin()
	p.await("#pins", "product:7")
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1, func(config *node.Config) { config.HTTPHosts = []string{"ours.test"} })
	byName := func(name string) string { return strings.Replace(s.url, "127.0.0.1", name, 1) }

	// Another port of the same host is another origin.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>another site") }))
	defer other.Close()
	p.open(other.URL)
	const post = `fetch(%q, {method: "POST", mode: "no-cors", body: '{"app": "shop", "keys": ["k"]}'}).then(() => true, () => true)`
	eval[bool](p, post, s.url+"api/Pin")
	eval[bool](p, post, byName("ours.test")+"api/Pin")
	require.Empty(t, s.rulesAndPins().GetPins())

	p.open(byName("theirs.test"))
	p.await("body", "does not go by the name.*--http-host")

	p.open(byName("ours.test"))
	p.await("#choose", "No app")
	eval[bool](p, post, "api/Pin")
	require.Len(t, s.rulesAndPins().GetPins(), 1, "the page itself may make that request")
}

func TestThePlainerRoutes(t *testing.T) {
	for _, by := range []route{{}, {tls: true}, {prefix: true}} {
		t.Run(fmt.Sprintf("%+v", by), func(t *testing.T) {
			p, s := newPage(t), startSiteBy(t, by, 1)
			report(t, s.API(0), "product:7", 1000)
			p.open(s.url)
			p.await("#hot", "product:7")
			p.click("#hot .key")
			p.click("#key-pin")
			p.await("#key-outcome", "Pinned product:7")
			p.press(kb.Escape)
			p.click("#to-rules")
			p.await("#pins", "product:7")

			require.Equal(t, s.url+rulesPage, run(p, chromedp.Location()))
			require.Equal(t, by.tls, strings.HasPrefix(s.url, "https:"))
			const strays = `performance.getEntriesByType("resource").filter((r) => r.responseStatus === 404 || !r.name.startsWith(%q)).map((r) => r.name)`
			require.Empty(t, eval[[]string](p, strays, s.url))
		})
	}
}
