package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/internal/clock"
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
		lines := strings.Split(c.liveFrame(listing, err), "\n")
		lines = lines[:min(len(lines), max(height-1, 1))]
		fmt.Fprint(con.out, cursorHome, clearLine, strings.Join(lines, "\n"+clearLine), "\n", clearBelow)
		if !clock.Sleep(ctx, redrawEvery) {
			return
		}
		app, listing, err = c.list(ctx)
	}
}

func (c *topCmd) liveFrame(listing *pb.ListHotKeysResponse, err error) string {
	title := func(state string) string {
		return fmt.Sprintf("hotkey top   %s   %s   Ctrl-C quits\n", time.Now().Format(time.TimeOnly), state)
	}
	switch {
	case err != nil:
		return title("retrying") + "\n" + err.Error()
	case c.App == "":
		return title("waiting for an app's first reads")
	}
	state := c.App + ": " + english.Plural(int(listing.GetHotCount()), "hot key", "")
	if c.By != "reads" {
		state += fmt.Sprintf(" and %d heavy, by %s", listing.GetHeavyCount(), c.By)
	}
	frame := title(state) + cmp.Or(unanswered(listing), c.unlisted(listing)) + "\n" + ranking{keyCounts(listing.GetKeys()), c.By}.String()
	if c.By != "reads" || len(listing.GetWarmKeys()) == 0 {
		return frame
	}
	return frame + "\n" + keyCounts(listing.GetWarmKeys()).text(warmColumns, "WARM KEY")
}
