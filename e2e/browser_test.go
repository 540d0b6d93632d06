package e2e

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

const patience = time.Minute

var screenshots = flag.String("screenshots", "", "a directory to save pictures of the pages in")

//go:embed testdata/contrast.js
var faintTexts string

// page is a tab that shares nothing with others. A script error or a breach of the content policy fails its test.
type page struct {
	t   *testing.T
	ctx context.Context
}

func newPage(t *testing.T) *page {
	ctx, closeTab := chromedp.NewContext(sharedBrowser(t), chromedp.WithNewBrowserContext())
	p := &page{t, ctx}
	require.NoError(t, chromedp.Do(ctx))

	console, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range console {
			if err != nil {
				return
			}
			// The browser logs each refused request, and tests cause those on purpose.
			if !strings.HasPrefix(message.Text, "Failed to load resource") && (message.Type == "error" || message.Type == chromedp.ConsoleException) {
				t.Errorf("console: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-read
	})
	p.resize(1360, 900)
	return p
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(p.t, err)
	return result
}

func eval[T any](p *page, format string, args ...any) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

func (p *page) open(url string) { p.t.Helper(); run(p, chromedp.Navigate(url)) }

// beforeLoad runs a script ahead of the page's own.
func (p *page) beforeLoad(script string) {
	_, err := chromedp.Call(p.ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	require.NoError(p.t, err)
}

// click waits until the pointer could press an element. It aims and presses in one step, since any answer may move the page.
func (p *page) click(selector string) {
	p.t.Helper()
	p.awaitTrue(fmt.Sprintf(`((target) => {
		if (!target || target.disabled) return false;
		target.scrollIntoView({ block: "center" });
		const box = target.getBoundingClientRect();
		if (!target.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		target.focus();
		target.click();
		return true;
	})(document.querySelector(%q))`, selector))
}

func (p *page) press(keys string) { p.t.Helper(); run(p, chromedp.KeyEvent(keys)) }

func (p *page) resize(width, height int64) {
	p.t.Helper()
	run(p, chromedp.EmulateViewport(width, height))
}

// fill replaces a field's text as pasting would.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	run(p, chromedp.WaitEnabled(chromedp.CSS(selector)))
	eval[bool](p, `{ const field = document.querySelector(%q); field.focus(); field.select(); document.execCommand("insertText", false, %q) }`, selector, text)
}

// explain opens a key's dialog from the search field.
func (p *page) explain(key string) {
	p.t.Helper()
	p.await("#to-overview", ".")
	p.fill("#explain input", key)
	p.press(kb.Enter)
}

// middleOf gives a place for the mouse. It hides the notices, as one about a slow node would push the page down.
func (p *page) middleOf(selector string) (x, y float64) {
	p.t.Helper()
	eval[string](p, `document.querySelector("#notices").style.display = "none"`)
	at := eval[[2]float64](p, `{ const box = document.querySelector(%q).getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }`, selector)
	return at[0], at[1]
}

// text returns what an element shows, without line breaks, or "" if it is not shown.
func (p *page) text(selector string) string {
	p.t.Helper()
	return eval[string](p, `{ const e = document.querySelector(%q); e?.checkVisibility() ? e.matches("textarea") ? e.value : e.innerText.replaceAll("\n", "") : "" }`, selector)
}

// await waits until an element's text matches a regular expression.
func (p *page) await(selector, pattern string) {
	p.t.Helper()
	tick, deadline := time.Tick(50*time.Millisecond), time.Now().Add(patience)
	for wanted := regexp.MustCompile(pattern); !wanted.MatchString(p.text(selector)); <-tick {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s does not match %q; it shows %q", selector, pattern, p.text(selector))
		}
	}
}

// awaitTrue waits until an expression holds.
func (p *page) awaitTrue(expression string) {
	p.t.Helper()
	tick, deadline := time.Tick(50*time.Millisecond), time.Now().Add(patience)
	for ; !eval[bool](p, "Boolean(%s)", expression); <-tick {
		require.True(p.t, time.Now().Before(deadline), "never true: %s", expression)
	}
}

func (p *page) colorScheme(scheme string) {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(p.t, err)
}

// look checks that the page fits a phone, a laptop and a desktop, and can be read in light and dark.
// It saves pictures if asked to.
func (p *page) look(name string) {
	p.t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 375}, {"dark", "dark", 1280}, {"wide", "light", 1360}} {
		p.resize(screen.width, 900)
		p.colorScheme(screen.scheme)
		if *screenshots != "" {
			require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+".png"), run(p, chromedp.FullScreenshot(100)), 0o644))
		}
		require.LessOrEqual(p.t, eval[int64](p, "document.documentElement.scrollWidth"), screen.width, "%s scrolls sideways", name)
		require.Empty(p.t, eval[[]string](p, "%s", faintTexts), "%s has faint text in %s", name, screen.scheme)
	}
}
