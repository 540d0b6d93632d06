package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/show"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestKeysStayText(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1)
	api := s.API(0)
	long := strings.Repeat("k", detector.MaxKeyLen-3) + "end"
	keys := []string{"<b>bold</b>", `<img src="x">`, "a\u202eb", "two\nlines\x00", "\xff\xfe", `"\xff\xfe"`, "__proto__", "商品:1", long}
	for _, key := range keys {
		_, err := api.Pin(t.Context(), &pb.PinRequest{App: "shop", KeysBytes: [][]byte{[]byte(key)}})
		require.NoError(t, err)
	}
	p.open(s.url)
	p.await("#hot", "kkkend")
	for _, key := range keys[:len(keys)-1] {
		p.await("#hot", regexp.QuoteMeta(show.Key(key))+"pinned")
	}
	require.Zero(t, eval[int](p, `document.querySelectorAll("main b, main img").length`))
	p.look("keys")

	p.click(`#hot [title^="kkk"]`)
	p.await("#key-name", "^"+regexp.QuoteMeta(long)+"$")
	p.look("long-key")
	p.press(kb.Escape)

	// Acting on a key that is not UTF-8 reaches those bytes, and not the key that is spelled like them.
	p.click(`#hot [title='"\\xff\\xfe"']`)
	p.click("#key-unpin")
	p.await("#key-outcome", "Unpinned")
	for key, pinned := range map[string]bool{"\xff\xfe": false, `"\xff\xfe"`: true} {
		explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: "shop", KeyBytes: []byte(key)})
		require.NoError(t, err)
		require.Equal(t, pinned, explained.GetKey().GetPinned(), "%q", key)
	}
}

func TestAKeyCanBePastedAsItIsShown(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	p.open(s.url + rulesPage)
	for _, key := range []string{"two words", "a\n\a\u202e\U000e0001\\", "\xff\"é", `"quoted"`, "\ufeffmark"} {
		s.pin(&pb.PinRequest{KeysBytes: [][]byte{[]byte(key)}})
		p.explain(strconv.Quote(key)) // as the command line shows it
		p.await("#key-facts", "It is pinned")
		shown := p.text("#key-name")
		p.press(kb.Escape)
		p.explain(shown)
		p.await("#key-facts", "It is pinned")
		p.press(kb.Escape)
	}
	p.fill("#pin [name=key]", `"two words"`)
	p.press(kb.Enter)
	p.await("#pin-outcome", `^"two words" already has a pin`)

	p.explain(`"half`)
	p.await("#key-name", `^"\\"half"$`)
}

func TestKeysKeepTheirEnds(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1, nodetest.Rules("shop", detector.Rule{Mode: detector.ModeObserve}))
	whole := "product:1234567"
	keys := []string{whole, "catalogue:eu-west:product:90417", "session:" + strings.Repeat("0f", 40) + ":90417", strings.Repeat("商品", 12) + ":90417"}
	s.pin(&pb.PinRequest{Keys: keys})
	p.open(s.url + "#app=shop")
	p.await("#hot", "(pinnedobserved.*){4}")

	// A character can be seen if it is what the pointer would hit in its place.
	const seen = `[...document.querySelectorAll("#hot button.key")].map((key) => {
		key.scrollIntoView({ block: "center" });
		return [...key.children].flatMap((part) => [...part.textContent].filter((_, i) => {
			const range = new Range();
			range.setStart(part.firstChild, i);
			range.setEnd(part.firstChild, i + 1);
			const box = range.getBoundingClientRect();
			return [box.left + 1, box.right - 1].every((x) => document.elementFromPoint(x, box.top + box.height / 2) === part);
		})).join("");
	})`
	for _, width := range []int64{1280, 1100, 800, 375} {
		p.resize(width, 900)
		visible := eval[[]string](p, seen)
		require.Len(t, visible, len(keys))
		require.Contains(t, visible, whole, "at %d px", width)
		for _, key := range visible {
			require.Regexp(t, ":90417$|^"+whole+"$", key, "at %d px", width)
		}
	}
	p.look("ends")
}
