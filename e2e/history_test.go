package e2e

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const historyPage = "#app=shop&page=history"

// figure reads one of the selected episode's facts as a number.
func (p *page) figure(name string) float64 {
	p.t.Helper()
	figure, err := strconv.ParseFloat(strings.ReplaceAll(p.text(`#episode [data-id="`+name+`"] dd`), ",", ""), 64)
	require.NoError(p.t, err)
	return figure
}

func reportAll(t *testing.T, s *site, accesses ...*pb.Access) {
	t.Helper()
	_, err := s.API(0).Report(t.Context(), &pb.ReportRequest{App: "shop", Client: "batch", Accesses: accesses})
	require.NoError(t, err)
}

func TestThePageShowsASaleAfterItAndAfterARestart(t *testing.T) {
	const threshold, reads = 100, 4000
	p := newPage(t)
	s := startSite(t, 3, nodetest.Rules("shop", detector.Rule{Threshold: threshold, Window: time.Second, Hold: time.Second}))
	read := func(client string, times uint64) {
		_, err := s.API(1).Report(t.Context(), &pb.ReportRequest{App: "shop", Client: client, Accesses: []*pb.Access{{Key: "product:7777", Count: &times}}})
		require.NoError(t, err)
	}
	// Nearly all reads come in one report, so the figures hold however slowly this runs.
	before := time.Now()
	read("<b>mobile</b>", reads-90)
	after := time.Now()
	read("web", 90)

	check := func() {
		p.await("#episode", `^product:7777Began .* ago, and lasted`)
		start, err := time.Parse(time.RFC3339, eval[string](p, `document.querySelector("#episode time").dateTime`))
		require.NoError(t, err)
		require.WithinRange(t, start, before.Add(-time.Second), after.Add(time.Second))
		require.Contains(t, p.text("#episode time"), start.Local().Format(time.TimeOnly))
		require.InEpsilon(t, reads, p.figure("Reads"), 0.05)
		require.InEpsilon(t, reads, p.figure("Peak reads/s"), 0.2)
		p.await("#episode .shares", `^<b>mobile</b>3,910\d+%`)
		p.await("#episodes tbody", `^product:7777.*<b>mobile</b>\d+%`)
		require.Equal(t, "product:7777", eval[string](p, `document.querySelector("#timeline .key").textContent`))
		require.NotEmpty(t, eval[string](p, `document.querySelector("#episode .stroke").getAttribute("d")`))
	}
	p.open(s.url)
	p.await("#peaks", `product:7777[\d,]+ reads/s`)
	p.click("#peaks .key")
	check()
	p.look("history")

	for i := range 3 {
		s.Stop(i)
	}
	for i := range 3 {
		s.Restart(i)
	}
	s.WaitReady()
	run(p, chromedp.Reload())
	check()
}

func TestSearchingAndPagingTheHistory(t *testing.T) {
	p, s := newPage(t), startSite(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 10, Hold: time.Hour}))
	p.open(s.url + historyPage)
	p.await("#episodes", "No episodes")
	p.look("history-empty")

	reportAll(t, s, &pb.Access{KeyBytes: []byte("<i>first</i>\xff"), Count: new(uint64(90_000))})
	p.await("#episodes", "first.*running.*1 episode$")
	var storm []*pb.Access
	for i := range 1100 {
		storm = append(storm, &pb.Access{Key: fmt.Sprint("product:", i), Count: new(uint64(10 + i))})
	}
	reportAll(t, s, storm...)
	p.await("#episodes", "1 to 15 of 1,000 episodes.*Load older")
	p.click("#episodes .more")
	p.click("#episodes th:nth-child(6) button") // by reads, which are exact, while peaks this close come in any order
	p.await("#episodes", "first.*product:1099.*1 to 15 of 1,101 episodesPreviousNext$")
	require.Zero(t, eval[int](p, `document.querySelectorAll("main i").length`))

	// The arrows move through the rows, and on to the next page.
	run(p, chromedp.Focus(chromedp.CSS("#episodes tbody tr:last-child button")))
	p.press(kb.ArrowDown)
	p.await("#episodes .pager", "^16 to 30 ")
	p.await("#episode h2", "^product:1085$")
	require.Equal(t, "product:1085", p.text(":focus"))

	p.fill("#history-search", "ct:109")
	p.await("#episodes .pager", "^11 episodes$")
	p.fill("#history-search", `"product:109"`)
	p.await("#episodes .pager", "^1 episode$")
	p.fill("#history-search", `"<i>first</i>\xff"`)
	p.await("#episodes tbody", regexp.QuoteMeta(`"<i>first</i>\xff"`))
	p.fill("#history-search", "product:*")
	p.await("#episodes", "No match")
	require.NotContains(t, run(p, chromedp.Location()), "product", "keys stay out of the URL")
}

func TestMovingThroughTime(t *testing.T) {
	p, s := newPage(t), startSite(t, 1, nodetest.Rules("shop", detector.Rule{Hold: time.Hour}))
	reportAll(t, s, &pb.Access{Key: "high", Count: new(uint64(9000))})
	p.open(s.url + historyPage)
	p.await("#episodes", "high")

	p.click(`#history-range [title="Earlier"]`)
	p.await("#episodes", "No episodes")
	p.click(`#history-range [title="Later"]`)
	p.await("#episodes", "high")

	x, y := p.middleOf("#timeline")
	run(p, chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	run(p, chromedp.MouseEvent("mouseMoved", x+100, y, chromedp.ButtonLeft))
	run(p, chromedp.MouseEvent("mouseReleased", x+100, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	p.await("#episodes", "No episodes")
	const minutes = `{ const at = (name) => Date.parse(new URLSearchParams(location.hash).get(name)); (at("until") - at("since")) / 60000 }`
	require.InDelta(t, 5, eval[float64](p, minutes), 1, "100 px of an hour")

	p.click("#episodes .more")
	p.await(`#history-range [aria-pressed="true"]`, "7d")
	p.await("#episodes", "high")

	p.click("#episode .fields button:last-child")
	require.Equal(t, `"high"`, eval[string](p, `document.querySelector("#history-search").value`))
	require.Contains(t, run(p, chromedp.Location()), "last=7d", "the key's earlier episodes stay in view")
}

func TestWritesBytesAndRefusalsAreShown(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1, nodetest.Rules("shop",
		detector.Rule{Window: time.Minute, Hold: time.Hour},
		detector.Rule{Key: "checkout", Threshold: 10, Hold: time.Hour, Limit: detector.Limit{Count: 1, Per: time.Second}}))
	c := s.client("web")
	calling, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for tick := time.Tick(10 * time.Millisecond); calling.Err() == nil; <-tick {
			c.Allow("checkout")
			c.ObserveWrite("stock", 8)
			c.ObserveSize("page", 1<<20)
		}
	}()
	reportAll(t, s, &pb.Access{Key: "stock", Writes: 2400}, &pb.Access{Key: "page", Count: new(uint64(150)), Size: 1 << 20})

	p.open(s.url)
	p.await("#hot", `checkout[\d.]+/s refused`)
	p.await("#tiles", "Hot keys1and 2 heavy")
	p.click("#hot-by button:nth-child(2)")
	p.await("#hot tbody", "^stockmuch written")
	p.click("#hot-by button:nth-child(3)")
	p.await("#hot tbody", `^page1 MiB value.*MiB`)
	p.look("heavy")
	p.click("#hot .key")
	p.await("#key-facts", "heavy, not hot.*Value1 MiB")

	p.click("#key-episodes button")
	p.await("#episode", `^page.*Bytes a second.*Value1 MiB`)
	p.fill("#history-search", "stock")
	p.await("#episode", `^stock.*Writes a second.*by writes.*batch2,400`)
	p.fill("#history-search", "checkout")
	p.await("#episode", `limited.*Refused\d`)
}

func TestChartsDoNotStartEmpty(t *testing.T) {
	p, s := newPage(t), startSite(t, 1, shopRules)
	runShop(t, s)
	api := s.API(0)
	require.Eventually(t, func() bool {
		totals, _ := api.ListTotals(t.Context(), &pb.ListTotalsRequest{App: "shop"})
		running, _ := api.ListEpisodes(t.Context(), &pb.ListEpisodesRequest{App: "shop", Key: "product:42"})
		return len(totals.GetTotals()) >= 3 && len(running.GetEpisodes()) > 0 && len(running.GetEpisodes()[0].GetCurve().GetReads()) >= 3
	}, patience, 50*time.Millisecond)

	// Paused from the start, the page has one answer of each kind, and collects nothing.
	p.open(s.url + "#app=shop")
	p.click("#live")
	p.awaitTrue(`[".tile:nth-child(2)", '#hot [data-id="product:42"]'].every((at) => document.querySelector(at + " .line")?.getAttribute("d").includes("L"))`)
}

func TestAHistoryThatIsSwitchedOffSaysSo(t *testing.T) {
	p, s := newPage(t), startSite(t, 1, func(config *node.Config) { config.NoHistory = true })
	p.open(s.url + historyPage)
	p.await("#history-notices", "Not every node stores history. node-0: .*only running episodes")
}

func TestTheHistoryGoesByTheNodesClock(t *testing.T) {
	p, s := newPage(t), startSite(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 10, Window: time.Second, Hold: time.Second}))
	reportAll(t, s, &pb.Access{Key: "brief", Count: new(uint64(10))})
	api := s.API(0)
	require.Eventually(t, func() bool {
		listed, _ := api.ListEpisodes(t.Context(), &pb.ListEpisodesRequest{App: "shop"})
		return len(listed.GetEpisodes()) > 0 && listed.GetEpisodes()[0].GetEnd() != nil
	}, patience, 50*time.Millisecond)

	// By the node it is ten minutes later, and by the laptop two hours.
	s.breakWith(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		w.Header().Set("Date", time.Now().Add(10*time.Minute).UTC().Format(http.TimeFormat))
		node.ServeHTTP(firstDate{w}, r)
	})
	p.beforeLoad(`{ const right = Date.now; Date.now = () => right() + 2 * 3600_000 }`)
	p.open(s.proxied + historyPage)
	p.await("#episode", `^briefBegan 1\dm`)
}

// firstDate drops the Date header that the proxy adds to one that was already set.
type firstDate struct{ http.ResponseWriter }

func (w firstDate) WriteHeader(status int) {
	w.Header()["Date"] = w.Header()["Date"][:1]
	w.ResponseWriter.WriteHeader(status)
}
