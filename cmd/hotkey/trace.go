package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
	"github.com/hotkey/hotkey/internal/clock"
)

// traceFlags say which trace to read, and how.
type traceFlags struct {
	File         string       `arg:"" help:"The trace, which may be gzipped, or - for standard input."`
	Format       trace.Format `group:"Trace" enum:"auto,keys,csv,access,monitor" default:"auto" help:"auto, keys (one a line), csv, access (a web log) or monitor (of redis-cli)."`
	KeyColumn    string       `group:"Trace" placeholder:"NAME" help:"The column of a table that holds the key."`
	TimeColumn   string       `group:"Trace" placeholder:"NAME" help:"The column that holds the time, or none."`
	ClientColumn string       `group:"Trace" placeholder:"NAME" help:"The column that names the client, or none."`
	OpColumn     string       `group:"Trace" placeholder:"NAME" help:"The column that tells reads from writes, or none."`
	CountColumn  string       `group:"Trace" placeholder:"NAME" help:"The column that says how many operations a row stands for, or none."`
	TimeFormat   string       `group:"Trace" placeholder:"FORMAT" help:"s, ms, us or ns for numbers, dmy or mdy for dates, or a Go layout."`
	SkipBad      bool         `group:"Trace" help:"Count malformed lines and go on, instead of stopping at the first."`
}

// cacheFlags describe the caches that a trace is played to.
type cacheFlags struct {
	Clients    int           `default:"8" help:"How many clients share the reads, each with a cache."`
	Keep       string        `enum:"hot,all" default:"hot" help:"Which keys they keep: hot, or all that they read."`
	MaxEntries int           `default:"10000" help:"How many values each can keep."`
	TTL        time.Duration `default:"30s" help:"The TTL of those values."`
}

// check refuses zeros, which to the SDK and the tuner would mean their defaults.
func (f *cacheFlags) check() error {
	if f.MaxEntries <= 0 || f.TTL <= 0 {
		return errors.New("--max-entries and --ttl must be more than zero")
	}
	return nil
}

func (f *cacheFlags) keep() client.Keep {
	if f.Keep == "all" {
		return client.KeepAll
	}
	return client.KeepHot
}

func (f *traceFlags) open() (*trace.Reader, error) {
	return trace.Open(f.File, trace.Options{
		Format: f.Format, TimeFormat: f.TimeFormat, SkipBad: f.SkipBad,
		KeyColumn: f.KeyColumn, TimeColumn: f.TimeColumn, ClientColumn: f.ClientColumn, OpColumn: f.OpColumn, CountColumn: f.CountColumn,
	})
}

// showProgress reports on a reader until stop is called: in place on a
// terminal, and else on a new line every few seconds.
func (f *traceFlags) showProgress(con console, reader *trace.Reader) (stop func()) {
	every, start, end := 2*time.Second, "", "\n"
	if isTerminal(con.err) {
		every, start, end = 100*time.Millisecond, "\r"+clearLine, ""
	}
	ctx, cancel := context.WithCancel(context.Background())
	var printer sync.WaitGroup
	printer.Go(func() {
		for clock.Sleep(ctx, every) {
			progress := reader.Progress()
			text := humanize.Comma(progress.Reads) + " reads"
			if progress.Size > 0 {
				text += fmt.Sprintf(", %d%% of the file", 100*progress.Bytes/progress.Size)
			}
			fmt.Fprint(con.err, start, text, end)
		}
	})
	return func() {
		cancel()
		printer.Wait()
		fmt.Fprint(con.err, start)
		if f.SkipBad {
			con.note("Skipped %s.", english.Plural(int(reader.Progress().Bad), "bad line", ""))
		}
	}
}
