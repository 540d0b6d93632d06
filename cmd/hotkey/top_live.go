package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/show"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const redrawEvery = time.Second

// Terminal controls. The live screen has no cursor, and cuts long lines off.
const (
	enterLiveScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveLiveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	cursorHome      = "\x1b[H"
	clearLine       = "\x1b[2K"
	clearBelow      = "\x1b[J"
)

// runLive redraws the table until ctx ends. While the cluster is out of reach
// it shows why, and keeps trying.
func (c *topCmd) runLive(ctx context.Context, con console, app string, listing *pb.ListHotKeysResponse) {
	fmt.Fprint(con.out, enterLiveScreen)
	defer fmt.Fprint(con.out, leaveLiveScreen)
	var err error
	for {
		c.App = cmp.Or(c.App, app) // stay with it when a second app appears
		_, height := terminalSize(con.out)
		lines := strings.Split(liveFrame(c.App, listing, err), "\n")
		lines = lines[:min(len(lines), max(height-1, 1))]
		fmt.Fprint(con.out, cursorHome, clearLine, strings.Join(lines, "\n"+clearLine), "\n", clearBelow)
		if !clock.Sleep(ctx, redrawEvery) {
			return
		}
		app, listing, err = c.list(ctx)
	}
}

func liveFrame(app string, listing *pb.ListHotKeysResponse, err error) string {
	title := func(state string) string {
		return fmt.Sprintf("hotkey top   %s   %s   Ctrl-C quits\n", time.Now().Format(time.TimeOnly), state)
	}
	switch {
	case err != nil:
		return title("retrying") + "\n" + err.Error()
	case app == "":
		return title("waiting for an app's first reads")
	}
	frame := title(app+": "+english.Plural(len(listing.GetKeys()), "hot key", "")) +
		unanswered(listing) + "\n" + keyCounts(listing.GetKeys()).String()
	if len(listing.GetWarmKeys()) == 0 {
		return frame
	}
	rows := []string{"COUNT\tTHRESHOLD\tREADS/S\tWARM KEY"}
	for _, k := range keyCounts(listing.GetWarmKeys()) {
		rows = append(rows, fmt.Sprintf("%d\t%d/%s\t%.0f\t%s", k.Count, k.Threshold, k.Window, k.Rate, show.Key(k.raw())))
	}
	return frame + "\n" + table(rows...)
}
