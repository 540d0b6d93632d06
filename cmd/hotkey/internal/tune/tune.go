// Package tune tries rules on a trace with the real detector, and recommends one.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/replay"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
)

// Defaults of Options.
const (
	DefaultRate       = 20_000
	DefaultClients    = 8
	DefaultMaxEntries = 10_000
	DefaultTTL        = 30 * time.Second
)

// These caps bound memory, as each window has a table and each trial a hot set.
const (
	maxWindows    = 8
	maxThresholds = 16
)

// Options say what to try. Only App is required.
type Options struct {
	App        string          // for the rules file
	Prefix     string          // look only at these keys, and write the rule for them
	Thresholds []uint32        // default: 5 to 10,000
	Windows    []time.Duration // default: 1s, 10s and 1m
	Hold       time.Duration   // default: the built-in rule's
	Rate       int             // reads a second in a trace that has no times
	Clients    int             // how many processes would each cache the hot keys
	TTL        time.Duration   // of their cached values
	MaxKeys    int             // the cap on hot keys; default: a node's
	KeepAll    bool            // the clients keep cold keys too
	MaxEntries int             // the values that each then holds
}

func (o Options) withDefaults() Options {
	if len(o.Thresholds) == 0 {
		o.Thresholds = []uint32{5, 10, 30, 100, 300, 1000, 3000, 10_000}
	}
	if len(o.Windows) == 0 {
		o.Windows = []time.Duration{time.Second, 10 * time.Second, time.Minute}
	}
	o.Thresholds = slices.Compact(slices.Sorted(slices.Values(o.Thresholds)))
	o.Windows = slices.Compact(slices.Sorted(slices.Values(o.Windows)))
	o.Hold = cmp.Or(o.Hold, detector.DefaultHold)
	o.Rate = cmp.Or(o.Rate, DefaultRate)
	o.Clients = cmp.Or(o.Clients, DefaultClients)
	o.TTL = cmp.Or(o.TTL, DefaultTTL)
	o.MaxKeys = cmp.Or(o.MaxKeys, detector.DefaultMaxHot)
	o.MaxEntries = cmp.Or(o.MaxEntries, DefaultMaxEntries)
	return o
}

func (o Options) check() error {
	switch {
	case len(o.Windows) > maxWindows || len(o.Thresholds) > maxThresholds:
		return fmt.Errorf("try at most %d windows and %d thresholds at once", maxWindows, maxThresholds)
	case o.Thresholds[0] == 0 || o.Windows[0] <= 0:
		return errors.New("thresholds and windows must be more than zero")
	case o.Rate < 0 || o.Clients < 0 || o.TTL < 0 || o.MaxKeys < 0 || o.MaxEntries < 0:
		return errors.New("the rate, the clients, the TTL and the caps must be more than zero")
	case o.KeepAll && o.Clients > replay.MaxClients:
		return fmt.Errorf("--keep all takes at most %d clients", replay.MaxClients)
	}
	return wire.CheckName("app", o.App)
}

// Run reads the whole trace, such as a trace.Reader's Records, and reports on
// every pair of threshold and window.
func Run(ctx context.Context, records iter.Seq2[trace.Record, error], options Options) (*Report, error) {
	return run(ctx, records, options, sortBytes)
}

func run(ctx context.Context, records iter.Seq2[trace.Record, error], options Options, sortBytes int) (*Report, error) {
	options = options.withDefaults()
	if err := options.check(); err != nil {
		return nil, err
	}
	sim, err := newSimulation(options)
	if err != nil {
		return nil, err
	}
	report := &Report{Clients: options.Clients, TTL: Duration(options.TTL), Hold: Duration(options.Hold), Keep: keepHot, MaxEntries: options.MaxEntries}
	if options.KeepAll {
		report.Keep = keepAll
	}
	line := timeline{maxBytes: sortBytes, clients: uint64(options.Clients), play: sim.play, wholeSeconds: true}
	var untimed int64 // reads so far, which are the clock of a trace without times
	counted, wholeMinutes := false, true
	for record, err := range records {
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		at := time.Duration(record.Time.UnixNano())
		if record.Time.IsZero() {
			rate := int64(options.Rate)
			at = time.Duration(untimed/rate)*time.Second + time.Duration(untimed%rate*int64(time.Second)/rate)
			report.AssumedRate, line.maxBytes, line.wholeSeconds = options.Rate, min(sortBytes, orderedBytes), false
			if !record.Write {
				untimed += int64(record.Count)
			}
		}
		counted, wholeMinutes = counted || record.Count > 1, wholeMinutes && at%time.Minute == 0
		if strings.HasPrefix(record.Key, options.Prefix) {
			line.add(ctx, at, record)
		}
	}
	line.flush(ctx, len(line.waiting))

	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case sim.reads == 0:
		return nil, fmt.Errorf("no key that the trace reads begins with %q", options.Prefix)
	case counted && wholeMinutes && line.wholeSeconds && sim.last > sim.first && options.Windows[0] < time.Minute:
		return nil, errors.New("the trace has counts by the minute, which say nothing of shorter windows; give --windows 1m, or longer ones")
	case line.late > (sim.reads+sim.writes)/100:
		return nil, fmt.Errorf("line %d and others, %d reads and writes in all, are too far out of order; sort the trace by time, oldest first", line.firstLate, line.late)
	}
	report.Late, report.WholeSeconds = line.late, line.wholeSeconds
	sim.describe(report)
	return report, report.recommend(options.App)
}
