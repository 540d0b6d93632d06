package demo

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/internal/show"
)

// A bar has a cell for so many reads a second, and fits an 80-column terminal.
const readsPerCell, maxCells = 80, 50

// style is a terminal's code for a colour or weight.
type style string

const bold, dim, red, green, yellow style = "1", "2", "31", "32", "1;33"

// narrator prints a chart of the shop's load, with remarks between its rows.
type narrator struct {
	out   io.Writer
	color bool
	rule  *detector.Rule // of the sale's product

	lastAt       time.Duration
	last         totals
	peakLoads    float64
	found        bool
	fills        []fill // held back until the key's finding has been told
	firstFill    time.Time
	storyIsEnded bool
}

func (n *narrator) paint(s style, text string) string {
	if !n.color || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (n *narrator) say(s style, format string, args ...any) {
	fmt.Fprintln(n.out, "        "+n.paint(s, fmt.Sprintf(format, args...)))
}

func (n *narrator) open(servers int) {
	fmt.Fprintf(n.out, "%s\nA product turns hot at %s reads in %s, summed over all servers.\n\n",
		n.paint(bold, fmt.Sprintf("A shop has %d servers, each with the SDK, and one database.", servers)),
		count(float64(n.rule.Threshold)), rulesfile.FormatDuration(n.rule.Window))
	n.heading()
}

func (n *narrator) heading() {
	fmt.Fprintf(n.out, "  time  reads/s  database/s  %s database  %s local caches\n", n.paint(red, "█"), n.paint(green, "░"))
}

// chart prints the rates since the last row.
func (n *narrator) chart(now time.Duration, sum totals) {
	seconds := (now - n.lastAt).Seconds()
	reads, hits, loads := float64(sum.reads-n.last.reads)/seconds, float64(sum.hits-n.last.hits)/seconds, float64(sum.loads-n.last.loads)/seconds
	cells := func(rate float64) int { return min(int(math.Round(rate/readsPerCell)), maxCells) }
	fmt.Fprintf(n.out, "%5.1fs  %7s  %10s  %s%s\n", now.Seconds(), count(reads), count(loads),
		n.paint(red, strings.Repeat("█", cells(loads))), n.paint(green, strings.Repeat("░", min(cells(hits), maxCells-cells(loads)))))

	n.peakLoads = max(n.peakLoads, loads)
	if n.lastAt < sale.start && now >= sale.start {
		n.say(yellow, "A flash sale opens on %s.", saleKey)
	}
	if !n.storyIsEnded && now >= storyEnds {
		n.storyIsEnded = true
		fmt.Fprintf(n.out, "\n%s\nThe database peaked at %s loads a second, and now sees %s.\n\n%s\n\n",
			n.paint(bold, fmt.Sprintf("The shop serves %s reads a second, %.0f%% of them from local caches.", count(reads), 100*hits/max(reads, 1))),
			count(n.peakLoads), count(loads),
			"More products will come into fashion. Follow them on the dashboard or with\n'hotkey top'. Ctrl-C stops.")
		n.heading()
	}
	n.lastAt, n.last = now, sum
}

// sumUp tells what the history should say of the sale.
func (n *narrator) sumUp(sold *ledger) {
	reached := "never reached"
	if at, ok := sold.reached(n.rule); ok {
		reached = at.Format("2006-01-02T15:04:05.000Z07:00")
	}
	server, reads := sold.busiest()
	fmt.Fprintf(n.out, `
%s By the shop's own count of %s:

  threshold  %s
  reads      %s
  peak       %s a second
  busiest    %s, with %s reads

The cluster remembers it. Open History on the dashboard, or run 'hotkey history'.
Look there also for %s, %s and %s.

`, n.paint(bold, "The sale is over."), saleKey, reached, count(float64(len(sold.times))), count(float64(sold.peak())),
		server, count(float64(reads)), stockKey, pageKey, checkoutKey)
	n.heading()
}

func (n *narrator) changed(event client.Event, sold *ledger) {
	switch {
	case event.Invalidated:
	case !strings.HasPrefix(event.Key, prefix): // the story is about prices
	case !event.Hot:
		n.say(dim, "%s has cooled, and left every cache.", show.Key(event.Key))
	case event.Key != saleKey || n.found:
		n.say(yellow, "%s is hot.", show.Key(event.Key))
	default:
		n.found = true
		_, most := sold.busiest()
		n.say(yellow, "%s is hot after %s reads. No server saw more than %s.", saleKey, count(float64(len(sold.times))), count(float64(most)))
		n.tellFills()
	}
}

func (n *narrator) filled(f fill) {
	if n.fills = append(n.fills, f); n.found {
		n.tellFills()
	}
}

func (n *narrator) tellFills() {
	for _, f := range n.fills {
		if n.firstFill.IsZero() {
			n.firstFill = f.at
		}
		n.say(green, "%s filled its cache  +%s", f.server, milliseconds(max(0, f.at.Sub(n.firstFill))))
	}
	n.fills = nil
}

func (n *narrator) repriced(key string, took time.Duration, err error) {
	if err != nil {
		n.say(red, "%s has a new price: %v", key, err)
		return
	}
	n.say(dim, "%s has a new price. Every cache dropped the old one in %s.", key, milliseconds(took))
}

func count(n float64) string { return humanize.Comma(int64(math.Round(n))) }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
