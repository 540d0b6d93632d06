// Package report sums a client's reads and writes, and sends them to their keys' owners at
// the pace that the nodes ask for.
package report

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/ring"
)

const (
	// StartGrace is how long the first counts wait for the first links. Any
	// later, a report that cannot be sent is dropped: it would count at the wrong time.
	StartGrace = time.Second
	// minEarlyCount spares most reads the matching of a rule.
	minEarlyCount = 4
)

// Reporter holds the counts that wait for the next report. It is safe for concurrent use.
type Reporter struct {
	router *fleet.Router
	unsent func([]detector.Access)
	tally  *tally.Tally
	kept   *tally.Kept
	uses   *tally.Uses
	// Reasons to report, from the least pressing to the most.
	pending, early, crowded chan struct{}
	dropped                 atomic.Uint64

	sending sync.Mutex
	batches []batch
}

// New returns a reporter that passes to unsent the counts which have no link to take.
func New(router *fleet.Router, unsent func([]detector.Access)) *Reporter {
	return &Reporter{
		router: router, unsent: unsent, tally: tally.New(), kept: tally.NewKept(), uses: tally.NewUses(),
		pending: make(chan struct{}, 1), early: make(chan struct{}, 1), crowded: make(chan struct{}, 1),
	}
}

// Dropped returns how many reads could not be reported promptly.
func (r *Reporter) Dropped() uint64 { return r.dropped.Load() }

// Count counts one read of the cold key with that ring.Hash.
func (r *Reporter) Count(hash uint64, key string) {
	count, load := r.tally.Add(hash, key, 1)
	if load != tally.Unchanged {
		r.heed(load, 1)
	}
	if worthWeighing(count) {
		r.weigh(hash, key, count)
	}
}

// CountKept is Count for a key whose cache has a place for its reads.
func (r *Reporter) CountKept(hash uint64, key string, unsent *tally.Unsent) {
	count, listed := unsent.Inc()
	if !listed {
		r.heed(r.kept.Enlist(hash, key, unsent))
	}
	if worthWeighing(count) {
		r.weigh(hash, key, count)
	}
}

// worthWeighing holds only at powers of two, so that few reads pay for it.
func worthWeighing(count uint32) bool { return count&(count-1) == 0 }

// weigh asks for an early report if a key's owner awaits it, or if its unsent count is a large part of its threshold.
func (r *Reporter) weigh(hash uint64, key string, count uint32) {
	routes := r.router.Routes()
	if slices.Contains(routes.Pace.Awaited, hash) || count >= minEarlyCount && isLarge(count, routes.Rules.Match(key), routes.Pace.EarlyShare) {
		signal.Send(r.early)
	}
}

// isLarge reports whether a count will be past a share of the rule's threshold when it is next weighed.
// That of an ignored key never is: the key cannot turn hot, so it would hurry the reports for good.
func isLarge(count uint32, rule *detector.Rule, share float64) bool {
	return 2*float64(count) > share*float64(rule.Threshold) && rule.Mode != detector.ModeIgnore
}

// Add counts the reads and other use of hot keys, which are in no hurry.
func (r *Reporter) Add(report []detector.Access, usage []detector.Usage) {
	for _, access := range report {
		_, load := r.tally.Add(ring.Hash(access.Key), access.Key, access.Count)
		r.heed(load, access.Count)
	}
	for _, use := range usage {
		r.Use(ring.Hash(use.Key), use)
	}
}

func (r *Reporter) heed(load tally.Load, reads uint32) {
	switch load {
	case tally.First:
		signal.Send(r.pending)
	case tally.Full:
		r.dropped.Add(uint64(reads))
		fallthrough
	case tally.Crowded:
		signal.Send(r.crowded)
	}
}

// Run reports until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	timer := time.NewTimer(StartGrace)
	defer timer.Stop()
	pause := func(d time.Duration, orUntil, orElse <-chan struct{}) (full bool) {
		timer.Reset(d)
		select {
		case <-timer.C:
		case <-orUntil:
		case <-orElse:
		case <-r.crowded:
			return false
		case <-ctx.Done():
		}
		return true
	}
	pause(StartGrace, r.router.EverReady(), nil)
	for {
		sent := time.Now()
		r.Send()
		if !signal.Wait(ctx, r.pending) { // an idle client runs no timer
			return
		}
		if pace := r.router.Routes().Pace; pause(pace.EarlyGap-time.Since(sent), nil, nil) {
			pause(pace.Interval-time.Since(sent), r.early, r.router.Awaits())
		}
	}
}

// Send sends the counts to their owners now.
func (r *Reporter) Send() {
	r.sending.Lock()
	defer r.sending.Unlock()
	routes := r.router.Routes()
	batches := r.batchesFor(routes)
	var unsent []detector.Access
	route := func(hash uint64, key string, count uint32) {
		if routes.Rules.Match(key).Mode == detector.ModeIgnore {
			return
		}
		if len(batches) > 0 {
			if b := &batches[routes.View.Table.Owner(hash)]; b.to != nil {
				b.add(key, count)
				return
			}
		}
		r.dropped.Add(uint64(count))
		unsent = append(unsent, detector.Access{Key: strings.Clone(key), Count: count})
	}
	r.tally.Drain(func(hash uint64, key string, count *uint32) { route(hash, key, *count) })
	r.kept.Drain(route)
	for i := range batches {
		batches[i].send()
	}
	r.sendUsage(routes, batches)
	if len(unsent) > 0 {
		r.unsent(unsent)
	}
}
