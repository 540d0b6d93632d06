package core

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/hotset"
	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/client/internal/report"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/internal/wire"
)

const tickEvery = 100 * time.Millisecond

// Reads takes each read to whoever counts it: its hot key, its owner, or the
// client's own detector.
type Reads struct {
	*report.Reporter
	core    *Core
	invalid atomic.Uint64
	writes  pairs
}

// NewReads returns the counter of a client's reads.
func NewReads(c *Core) *Reads {
	return &Reads{Reporter: report.New(c.Router, c.Hot.CountLocally), core: c}
}

// Observe counts one read of the key with that ring.Hash, and returns the key if it is hot.
func (r *Reads) Observe(hash uint64, key string) *hotset.Key {
	if k := r.core.Hot.Find(hash, key); k != nil {
		r.core.Hot.Meter(k).Others.Inc()
		return k
	}
	switch {
	case !detector.Countable(key):
		r.invalid.Add(1)
	case r.core.config.Standalone:
		return r.core.Hot.CountAlone(key)
	default:
		r.Count(hash, key)
	}
	return nil
}

// ObserveKept counts a hit of a cold key, in the place that its cache has for that.
func (r *Reads) ObserveKept(hash uint64, key string, unsent *tally.Unsent) {
	if r.core.config.Standalone {
		r.Observe(hash, key)
	} else {
		r.CountKept(hash, key, unsent)
	}
}

// Invalid returns how many reads were of keys that cannot be counted.
func (r *Reads) Invalid() uint64 { return r.invalid.Load() }

// Gather passes on the reads that hot keys have counted for themselves.
func (r *Reads) Gather() {
	if gathered, usage := r.core.Hot.Gather(); !r.core.config.Standalone {
		r.Add(gathered, usage)
	} else if len(gathered) > 0 {
		r.core.Hot.CountLocally(gathered)
	}
}

// Flush sends all pending counts, and waits until the nodes have counted them.
func (r *Reads) Flush(ctx context.Context) (err error) {
	c := r.core
	droppedBefore := r.Dropped() // a timed report may get to the counts first
	if grace := report.StartGrace - c.config.Clock.Now(); grace > 0 && !c.config.Standalone {
		starting, cancel := context.WithTimeout(ctx, grace)
		signal.Wait(starting, c.Router.EverReady()) // if not, the counts are reported as unsent below
		cancel()
	}
	r.Gather()
	r.Send()
	if unsent := r.Dropped() - droppedBefore; unsent > 0 {
		err = fmt.Errorf("hotkey: %d reads were not reported: no link to their owner", unsent)
	}
	if syncErr := c.Router.Routes().Sync(ctx); syncErr != nil {
		return errors.Join(err, fmt.Errorf("hotkey: a node did not confirm the last reports: %w", syncErr))
	}
	return err
}

// KeepTicking does the periodic work until ctx ends. That work grows with the
// number of hot keys in use here, and stops while there are none.
func (r *Reads) KeepTicking(ctx context.Context) {
	const demandTicks, sweepTicks = int(wire.DemandInterval / tickEvery), int(time.Second / tickEvery)
	c := r.core
	var demand limit.Demand
	for tick := 1; clock.Sleep(ctx, tickEvery); tick++ {
		r.Gather()
		idle := c.Hot.Review(tick%sweepTicks == 0)
		if tick%demandTicks == 0 {
			demand.State(c.config.Clock.Now(), c.Router.Routes(), c.Hot.Buckets)
		}
		if idle {
			signal.Wait(ctx, c.Hot.Busy)
		}
	}
}
