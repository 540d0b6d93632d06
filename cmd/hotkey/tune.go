package main

import (
	"context"
	"errors"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/tune"
)

type tuneCmd struct {
	traceFlags
	App        string          `default:"my-app" help:"The app to write the rules file for."`
	JSON       bool            `help:"Print JSON."`
	Thresholds []uint32        `placeholder:"N" help:"The thresholds to try. Default: from 5 to 10000."`
	Windows    []time.Duration `placeholder:"DURATION" help:"The windows to try. Default: 1s,10s,1m."`
	Hold       time.Duration   `default:"1m" help:"The hold of every rule tried."`
	Prefix     string          `help:"Look only at keys that begin so, and write the rule for them."`
	Clients    int             `default:"8" help:"How many processes would cache."`
	TTL        time.Duration   `default:"30s" help:"The TTL of their values."`
	MaxKeys    int             `default:"${max_hot_keys}" help:"The cap on hot keys."`
	Rate       int             `default:"20000" help:"Reads a second, for a trace without times."`
}

func (c *tuneCmd) Run(ctx context.Context, con console) error {
	// To the tuner a zero means "use the default", which nobody who types it means.
	if c.Hold <= 0 || c.Clients <= 0 || c.TTL <= 0 || c.MaxKeys <= 0 || c.Rate <= 0 {
		return errors.New("--hold, --clients, --ttl, --max-keys and --rate must be more than zero")
	}
	reader, err := c.open()
	if err != nil {
		return err
	}
	stop := c.showProgress(con, reader)
	report, err := tune.Run(ctx, reader.Records(ctx), tune.Options{
		App: c.App, Prefix: c.Prefix, Thresholds: c.Thresholds, Windows: c.Windows, Hold: c.Hold,
		Rate: c.Rate, Clients: c.Clients, TTL: c.TTL, MaxKeys: c.MaxKeys,
	})
	stop()
	if err != nil {
		return err
	}
	return con.print(c.JSON, report)
}
