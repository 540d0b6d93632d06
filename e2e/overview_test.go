package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func report(t *testing.T, api pb.HotKeyServiceClient, key string, count uint64) {
	t.Helper()
	_, err := api.Report(t.Context(), &pb.ReportRequest{App: "shop", Accesses: []*pb.Access{{KeyBytes: []byte(key), Count: &count}}})
	require.NoError(t, err)
}

func TestOverviewFollowsTrafficAndFaults(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 3, shopRules)
	p.open(s.url)
	p.await("#hot", "Nothing is hot")
	p.await("#clients", "No clients")
	p.look("empty")

	runShop(t, s)
	p.await("#hot", `product:42\s*[1-9][\d,]{2,}`)
	p.await("#hot", "search:headphonesobserved")
	p.await("#warm", `product:\d+\d{3} of 1,000`)
	p.await("#events", `hot\w+:\w+\d\d:\d\d:\d\d`)
	p.await("#clients", `web-3\s*[1-9]\d\.\d%`)
	p.await("#nodes", `(node-\d\d\d\.\d%){3}`)
	p.look("overview")

	p.click(`#hot [title="product:42"]`)
	p.await("#key-facts", "reach the threshold of 1000.*prefix product:")
	p.look("explain")
	p.press(kb.Escape)

	p.fill("#filter", "HEADPH")
	p.await("#hot tbody", `^search:headphones[^:]*$`)
	p.fill("#filter", "")

	s.Kill(2)
	p.await("#notices", "node-2 is missing.*keep their leases.*hotkey forget node-2")
	p.await("#nodes", "node-2missing")
	p.awaitTrue(`/^node-2 is missing(?!.*cannot be changed)/s.test(document.querySelector("#notices").innerText)`)
	p.look("missing")

	s.Kill(1)
	p.await("#notices", "node-1 and node-2 are missing.*at most 4 s.*unconfirmed")
	p.await("#notices", "Rules and pins cannot be changed")
	p.await("#clients", "no lease")

	s.Kill(0)
	p.await("#notices", "This node did not answer")
	require.Contains(t, p.text("#hot"), "product:42", "the last answer stays")
	p.look("offline")

	for i := range 3 {
		s.Restart(i)
	}
	p.await("#notices", "^$")
	p.await("#live", "Live")
}

func TestTheFirstAppOpensByItself(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1)
	p.open(s.url)
	p.await("#choose", "No app has reported yet")
	p.look("welcome")

	report(t, s.API(0), "first", 1000)
	p.await("#hot", "first")

	p.open(s.url + "#app=not+a+name")
	p.await("#hot", "Not available.*app")
}

func TestKeyboardAloneExplainsAndPins(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1, nodetest.Rules("shop", detector.Rule{Window: 10 * time.Minute}))
	api := s.API(0)
	report(t, api, "quiet", 10)
	report(t, api, "busy", 1000)
	p.open(s.url)
	p.await("#hot", "busy")

	p.press("/" + kb.Backspace) // chromedp types the character even though the page took its key
	p.press("quiet" + kb.Enter)
	p.await("#key-facts", "not hot.*990 short")
	p.press(kb.Tab + kb.Tab + kb.Enter)
	p.await("#key-facts", "It is pinned")
	p.press(kb.Escape)

	// The focus stays on a key while its row moves.
	p.await("#hot tbody", "^busy.*quiet")
	for tabs := 0; p.text("#hot :focus") != "quiet"; tabs++ {
		require.Less(t, tabs, 20, "Tab does not reach the key")
		p.press(kb.Tab)
	}
	report(t, api, "quiet", 5000)
	p.await("#hot tbody", "^quiet.*busy")
	require.Equal(t, "quiet", p.text(":focus"))
}

func TestLongListsAreFoldedAndCapped(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1)
	pin := &pb.PinRequest{App: "shop"}
	for i := range 250 {
		pin.Keys = append(pin.Keys, fmt.Sprint("product:", i))
	}
	_, err := s.API(0).Pin(t.Context(), pin)
	require.NoError(t, err)
	rows := func() int { return eval[int](p, `document.querySelectorAll("#hot tbody tr").length`) }

	p.open(s.url)
	p.await("#tiles", "Hot keys250")
	p.await("#hot", "Show 190 more.*lists the 200 hottest")
	require.Equal(t, 10, rows())
	p.click("#hot .more")
	p.await("#hot", "Show fewer")
	require.Equal(t, 200, rows())
}
