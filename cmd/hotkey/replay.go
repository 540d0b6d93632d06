package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/replay"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// replayApp is the app of a replay into a cluster that has none.
	replayApp = "replay"
	// maxListed is how many hot keys the text shows. JSON has them all.
	maxListed = 50
)

type replayCmd struct {
	clusterFlags
	traceFlags
	cacheFlags
	Rate int `default:"20000" help:"Reads a second, by all clients together. 0 is unlimited."`
}

func (c *replayCmd) Run(ctx context.Context, con console) error {
	if err := c.check(); err != nil {
		return err
	}
	reader, err := c.open()
	if err != nil {
		return err
	}
	// The SDK would wait for a cluster that is not there; this fails at once.
	api, app, err := c.connectToApp(ctx)
	switch {
	case errors.Is(err, errNoApps):
		app = replayApp
	case err != nil:
		return err
	default:
		api.Close()
	}
	config, err := c.clientConfig(app)
	if err != nil {
		return err
	}
	config.Logger = logFlags{LogLevel: slog.LevelWarn}.logger(con.err)

	stop := c.showProgress(con, reader)
	result, err := replay.Run(ctx, reader.Records(ctx), replay.Options{
		Client: config, Clients: c.Clients, Rate: c.Rate, TTL: c.TTL, Keep: c.keep(), MaxEntries: c.MaxEntries,
	})
	stop()
	if result.Reads == 0 {
		return err
	}
	// A replay that was cut short has still changed the cluster, so it is reported too.
	hot, listErr := c.hotKeys(context.WithoutCancel(ctx), con, app)
	return errors.Join(err, listErr, con.print(c.JSON, replayed{App: app, Keep: c.Keep, Result: result, HotKeys: hot}))
}

func (c *replayCmd) hotKeys(ctx context.Context, con console, app string) (keyTable, error) {
	api, err := c.connect(ctx)
	if err != nil {
		return keyTable{}, err
	}
	defer api.Close()
	listing, err := api.ListHotKeys(ctx, &pb.ListHotKeysRequest{App: app})
	if warning := unanswered(listing); warning != "" {
		con.note("%s", warning)
	}
	return keyCounts(listing.GetKeys()), err
}

type replayed struct {
	App  string `json:"app"`
	Keep string `json:"keep"`
	replay.Result
	HotKeys keyTable `json:"hot_keys"`
}

func (r replayed) String() string {
	count := func(n uint64) string { return humanize.Comma(int64(n)) }
	summary := table(
		"App\t"+r.App,
		fmt.Sprintf("Reads\t%s in %.1f s, by %s", count(r.Reads), r.Seconds, english.Plural(r.Clients, "client", "")),
		"Keys kept\t"+r.Keep,
		fmt.Sprintf("Hot keys\t%d", len(r.HotKeys)),
		fmt.Sprintf("Served locally\t%s (%.1f%%)", count(r.LocalReads), 100*r.LocalShare),
		fmt.Sprintf("Origin loads\t%s, fills and refreshes included", count(r.Loads)),
		fmt.Sprintf("Loads saved\t%s (%.1f%%)", humanize.Comma(r.LoadsSaved), 100*r.SavedShare),
		"Dropped reports\t"+count(r.DroppedReports),
	)
	if r.SkippedWrites > 0 {
		summary += fmt.Sprintf("\nThe trace's %s writes were not replayed. 'hotkey tune' counts them against the saving.\n", count(r.SkippedWrites))
	}
	switch hot := len(r.HotKeys); {
	case hot == 0:
		return summary + "\nNo key is hot. 'hotkey tune' finds a threshold that suits a trace.\n"
	case hot > maxListed:
		return fmt.Sprintf("%sand %d more\n\n%s", r.HotKeys[:maxListed], hot-maxListed, summary)
	default:
		return r.HotKeys.String() + "\n" + summary
	}
}
