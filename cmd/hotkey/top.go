package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type topCmd struct {
	clusterFlags
	By    string `enum:"reads,writes,bytes" default:"reads" help:"Rank by the rate of reads, writes or bytes read. The last two also list keys that are heavy but not hot."`
	Limit uint32 `placeholder:"N" help:"List only the first N keys."`
	Once  bool   `help:"Print one listing, even on a terminal."`
}

func (c *topCmd) Run(ctx context.Context, con console) error {
	app, listing, err := c.list(ctx)
	if err != nil {
		return err
	}
	if !c.JSON && !c.Once && isTerminal(con.out) {
		c.runLive(ctx, con, app, listing)
		return nil
	}
	if warning := unanswered(listing); warning != "" {
		con.note("%s", warning)
	}
	if !c.JSON && len(listing.GetKeys()) == 0 {
		con.note("No key is %s.", ifElse(c.By == "reads", "hot", "hot or heavy"))
	}
	if hint := c.unlisted(listing); hint != "" && !c.JSON {
		con.note("%s", hint)
	}
	if c.App != "" && len(listing.GetKeys()) == 0 {
		if api, err := c.connect(ctx); err == nil {
			defer api.Close()
			noteUnknownApp(ctx, con, api, app)
		}
	}
	return con.print(c.JSON, ranking{keyCounts(listing.GetKeys()), c.By})
}

// list connects afresh each time, so that a live table outlasts any node.
func (c *topCmd) list(ctx context.Context) (app string, listing *pb.ListHotKeysResponse, err error) {
	api, app, err := c.connectToApp(ctx)
	if errors.Is(err, errNoApps) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	defer api.Close()
	// With no measure the answer has only the hot keys, by their reads.
	by := map[string]pb.Measure{"writes": pb.Measure_MEASURE_WRITES, "bytes": pb.Measure_MEASURE_BYTES}[c.By]
	listing, err = api.ListHotKeys(ctx, &pb.ListHotKeysRequest{App: app, Limit: c.Limit, By: by})
	return app, listing, err
}

// unlisted points to the heavy keys, if the table leaves them out.
func (c *topCmd) unlisted(listing *pb.ListHotKeysResponse) string {
	if c.By != "reads" || listing.GetHeavyCount() == 0 {
		return ""
	}
	return english.Plural(int(listing.GetHeavyCount()), "key is", "keys are") + " heavy but not hot: see --by writes and --by bytes."
}

func unanswered(listing *pb.ListHotKeysResponse) string {
	if len(listing.GetUnreachable()) == 0 {
		return ""
	}
	return fmt.Sprintf("No answer from %s, whose keys are listed without counts.", strings.Join(listing.GetUnreachable(), ", "))
}

// ranking is the keys as the table for one measure. In JSON it is just the keys.
type ranking struct {
	keys keyTable
	by   string
}

func (r ranking) String() string { return r.keys.text(columnsBy[r.by], "KEY") }

func (r ranking) MarshalJSON() ([]byte, error) { return json.Marshal(r.keys) }
