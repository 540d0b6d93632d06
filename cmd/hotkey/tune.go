package main

import (
	"context"
	"errors"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/tune"
)

type tuneCmd struct {
	traceFlags
	cacheFlags
	App        string          `default:"my-app" help:"The app to write the rules file for."`
	JSON       bool            `help:"Print JSON."`
	Thresholds []uint32        `placeholder:"N" help:"The thresholds to try. Default: from 5 to 10000."`
	Windows    []time.Duration `placeholder:"DURATION" help:"The windows to try. Default: 1s,10s,1m."`
	Hold       time.Duration   `default:"1m" help:"The hold of every rule tried."`
	Prefix     string          `help:"Look only at keys that begin so, and write the rule for them."`
	MaxKeys    int             `default:"${max_hot_keys}" help:"The cap on hot keys."`
	Rate       int             `default:"20000" help:"Reads a second, for a trace without times."`
}

func (c *tuneCmd) Run(ctx context.Context, con console) error {
	// To the tuner a zero means "use the default", which nobody who types it means.
	if c.Hold <= 0 || c.Clients <= 0 || c.MaxKeys <= 0 || c.Rate <= 0 {
		return errors.New("--hold, --clients, --max-keys and --rate must be more than zero")
	}
	if err := c.check(); err != nil {
		return err
	}
	reader, err := c.open()
	if err != nil {
		return err
	}
	stop := c.showProgress(con, reader)
	report, err := tune.Run(ctx, reader.Records(ctx), tune.Options{
		App: c.App, Prefix: c.Prefix, Thresholds: c.Thresholds, Windows: c.Windows, Hold: c.Hold,
		Rate: c.Rate, Clients: c.Clients, TTL: c.TTL, MaxKeys: c.MaxKeys, KeepAll: c.keep() == client.KeepAll, MaxEntries: c.MaxEntries,
	})
	stop()
	if err != nil {
		return err
	}
	return con.print(c.JSON, report)
}
