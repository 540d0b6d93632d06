package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestADoubleClickRemovesOnePin(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	s.pin(&pb.PinRequest{Keys: []string{"a", "b", "c"}})
	p.open(s.proxied + rulesPage)
	p.await("#pins", "^a.*b.*c")
	var unpins atomic.Int64
	clicked := make(chan struct{})
	s.breakWith(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.URL.Path == "/api/Unpin" {
			unpins.Add(1)
			select {
			case <-clicked:
			case <-t.Context().Done():
			}
		}
		node.ServeHTTP(w, r)
	})

	// The second click may come before the answer, or once the list has been drawn again.
	x, y := p.middleOf("#pins .quiet")
	run(p, chromedp.MouseClickXY(x, y))
	run(p, chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	close(clicked)
	p.await("#pin-outcome", "^Unpinned a.$")
	p.await("#pins", "^ano longer pinned")
	run(p, chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	run(p, chromedp.MouseClickXY(x, y))
	require.Equal(t, "Unpinned a.", p.text("#pin-outcome"))

	run(p, chromedp.MouseEvent("mouseMoved", 0, 0))
	p.await("#pins", "^bwith no endUnpincwith no endUnpin$")
	require.Len(t, s.rulesAndPins().GetPins(), 2)
	require.EqualValues(t, 1, unpins.Load())
}

func TestAScheduledPinIsShownAndNotReplacedUnasked(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	start := time.Date(2100, 6, 15, 12, 0, 0, 0, time.UTC)
	s.pin(&pb.PinRequest{Keys: []string{"sale"}, Start: timestamppb.New(start), Duration: durationpb.New(time.Hour)})
	p.open(s.url + "#app=shop")
	p.explain("sale")
	p.await("#key-pinned", "pin from Jun 1., 2100.* until Jun 1., 2100")
	require.Equal(t, "Unpin", p.text("#key-unpin"))

	p.click("#key-pin")
	p.await("#key-outcome", "sale already has a pin from Jun")
	require.Equal(t, start, s.rulesAndPins().GetPins()[0].GetStart().AsTime())
	p.look("replace-pin")

	x, y := p.middleOf("#key-outcome button")
	run(p, chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	require.Contains(t, p.text("#key-outcome"), "already has", "the second half of a double click answers no question")
	p.click("#key-outcome button")
	p.await("#key-outcome", "Pinned sale until")
	require.True(t, s.rulesAndPins().GetPins()[0].GetImmediate())
}

func TestThePinFormTakesWhatTheCommandTakes(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	p.open(s.url + rulesPage)
	p.await("#pins", "No pins")
	submit := func(key, start, length, outcome string) {
		p.fill("#pin [name=key]", key)
		p.fill("#pin [name=start]", start)
		p.fill("#pin [name=duration]", length)
		p.press(kb.Enter)
		p.await("#pin-outcome", outcome)
	}
	for _, start := range []string{"20271-01-01T10:00:00Z", "20271-01-01 10:00", "2100-02-30 10:00", "2100-01-01 25:00", "10", "9999999h"} {
		submit("k", start, "1h", `The start "`+start+`" is neither a time`)
	}
	for _, length := range []string{"90", "0s", "-1h", "1h then"} {
		submit("k", "", length, `The length "`+length+`" is not a duration`)
	}
	require.Empty(t, s.rulesAndPins().GetPins())

	before := time.Now()
	submit("zoned", "2100-01-01T10:00:00+01:00", "1h30m0.5s", "Pinned zoned from")
	submit("offset", "36h", "", "Pinned offset from .* with no end")
	submit("local", "2100-01-01 10:00", "45m", "Pinned local from Jan 1, 2100, 10:00 until Jan 1, 2100, 10:45")
	pins := s.rulesAndPins().GetPins()
	require.Equal(t, time.Date(2100, 1, 1, 9, 0, 0, 0, time.UTC), pins[0].GetStart().AsTime())
	require.Equal(t, time.Date(2100, 1, 1, 10, 30, 0, 5e8, time.UTC), pins[0].GetEnd().AsTime())
	require.WithinRange(t, pins[1].GetStart().AsTime().Add(-36*time.Hour), before.Truncate(time.Second), time.Now())
	require.Nil(t, pins[1].GetEnd())
}
