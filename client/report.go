package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
)

const (
	// startGrace is how long the first counts wait for the first links. Any
	// later, a report that cannot be sent is dropped: it would count at the wrong time.
	startGrace = time.Second
	// Early reports are at most this many times as frequent as timed ones.
	earlyFactor = 4
)

// pace is how the nodes want this client to report.
type pace struct {
	clients    uint32
	interval   time.Duration
	earlyShare float64
}

// reporter holds the counts that wait for the next report.
type reporter struct {
	tally *tally.Tally
	// Reasons to report, from the least pressing to the most.
	pending, early, crowded chan struct{}
	dropped                 atomic.Uint64

	sending sync.Mutex
	batches []batch
}

func newReporter() reporter {
	return reporter{tally: tally.New(), pending: make(chan struct{}, 1), early: make(chan struct{}, 1), crowded: make(chan struct{}, 1)}
}

func (r *reporter) heed(load tally.Load, reads uint32) {
	switch load {
	case tally.First:
		nudge(r.pending)
	case tally.Full:
		r.dropped.Add(uint64(reads))
		fallthrough
	case tally.Crowded:
		nudge(r.crowded)
	}
}

// count counts one read of a cold key.
func (c *Client) count(hash uint64, key string) {
	count, load := c.reporter.tally.Add(hash, key, 1)
	if load != tally.Unchanged {
		c.reporter.heed(load, 1)
	}
	// Only at powers of two, so that few reads pay for matching a rule.
	if count >= 4 && count&(count-1) == 0 && 2*float64(count) > c.pace.Load().earlyShare*float64(c.rules.Load().Match(key).Threshold) {
		nudge(c.reporter.early)
	}
}

func (c *Client) keepReporting() {
	r := &c.reporter
	timer := time.NewTimer(startGrace)
	defer timer.Stop()
	pause := func(until time.Duration, orUntil <-chan struct{}) (full bool) {
		timer.Reset(until - c.clock.Now())
		select {
		case <-timer.C:
		case <-orUntil:
		case <-r.crowded:
			return false
		case <-c.ctx.Done():
		}
		return true
	}
	pause(startGrace, c.fleet.everReady)
	for {
		sent := c.clock.Now()
		c.report()
		if !c.await(r.pending) { // an idle client runs no timer
			return
		}
		if interval := c.pace.Load().interval; pause(sent+interval/earlyFactor, nil) {
			pause(sent+interval, r.early)
		}
	}
}

// report sends the counts to their owners. Those with no link to take are counted here.
func (c *Client) report() {
	c.reporter.sending.Lock()
	defer c.reporter.sending.Unlock()
	routes, rules := c.routes.Load(), c.rules.Load()
	batches := c.reporter.batchesFor(routes)
	var kept []detector.Access
	c.reporter.tally.Drain(func(hash uint64, key string, count uint32) {
		if rules.Match(key).Mode == detector.ModeIgnore {
			return
		}
		if len(batches) > 0 {
			if b := &batches[routes.view.Table.Owner(hash)]; b.to != nil {
				b.add(key, count)
				return
			}
		}
		c.reporter.dropped.Add(uint64(count))
		kept = append(kept, detector.Access{Key: strings.Clone(key), Count: count})
	})
	for i := range batches {
		batches[i].send()
	}
	if len(kept) > 0 {
		c.countLocally(kept)
	}
}

// Flush sends all pending counts, and waits until the nodes have counted them
// and any keys that this made hot have arrived. Reports go by themselves: this
// is for tests and short programs.
func (c *Client) Flush(ctx context.Context) error {
	droppedBefore := c.reporter.dropped.Load() // a timed report may get to the counts first
	if grace := startGrace - c.clock.Now(); grace > 0 {
		starting, cancel := context.WithTimeout(ctx, grace)
		_ = c.WaitReady(starting) // if not, the counts are reported as unsent below
		cancel()
	}
	c.mu.Lock()
	c.gather(c.clock.Now())
	c.mu.Unlock()
	c.report()
	var problems []error
	if unsent := c.reporter.dropped.Load() - droppedBefore; unsent > 0 {
		problems = append(problems, fmt.Errorf("hotkey: %d reads were not reported: no link to their owner", unsent))
	}
	for _, s := range c.routes.Load().all {
		if err := s.Sync(ctx); err != nil {
			problems = append(problems, fmt.Errorf("hotkey: a node did not confirm the last reports: %w", err))
		}
	}
	return errors.Join(problems...)
}
