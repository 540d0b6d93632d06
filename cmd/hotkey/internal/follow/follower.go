// Package follow turns the changes of a database into invalidations. A Source
// says which rows have changed, Maps say which keys depend on them, and a
// Follower tells the cluster.
package follow

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// readyLag is the most lag of a follower that counts as ready.
	readyLag     = 10 * time.Second
	reviewPeriod = 100 * time.Millisecond
)

// Source is a database's stream of changes.
type Source interface {
	// Run feeds a sink until ctx ends. It mends its own faults, and sweeps
	// whatever it may have missed, at its start too.
	Run(ctx context.Context, sink Sink)
	Stats() SourceStats
}

// Sink takes what a Source finds. Its methods never wait, and are safe for concurrent use.
type Sink interface {
	// Apply takes changes that every new query of the database sees.
	Apply(*Changes)
	// Reached says that all that was visible at some time has been applied.
	Reached(time.Time)
}

// SourceStats describes a Source.
type SourceStats struct {
	// Gaps counts the times that the stream was opened.
	Gaps int64
	// Unfollowed is how many maps the stream does not cover now.
	Unfollowed int64
	// Invisible is how many commits have arrived that queries do not see yet.
	Invisible int64
	// RetainedBytes is how much log the database keeps for this source.
	RetainedBytes int64
}

// Follower carries a source's changes to the cluster.
type Follower struct {
	source  Source
	cluster *Cluster
	logger  *slog.Logger
	started time.Time
	// Prefixes have their own queue, so that a scan of Redis holds up no key.
	keys, prefixes *queue

	mu      sync.Mutex // before a queue's
	reached time.Time
}

// New returns a follower, which does nothing until it is Run.
func New(source Source, cluster *Cluster, logger *slog.Logger) *Follower {
	now := time.Now()
	return &Follower{source: source, cluster: cluster, logger: logger, started: now, reached: now, keys: newQueue(), prefixes: newQueue()}
}

// Run follows until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { f.source.Run(ctx, f) })
	workers.Go(func() { f.keys.run(ctx, f.cluster.invalidate) })
	workers.Go(func() { f.prefixes.run(ctx, f.cluster.invalidate) })
	for wasReady := false; clock.Sleep(ctx, reviewPeriod); {
		switch ready := f.Ready(); {
		case ready && !wasReady:
			f.logger.Info("following: caches are up to date")
			wasReady = true
		case !ready && wasReady:
			f.logger.Warn("behind: caches may serve old values", "lag", f.Lag().Round(time.Millisecond))
			wasReady = false
		}
	}
}

func (f *Follower) Apply(changes *Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for m, p := range changes.parts {
		if m.prefix || p.swept() {
			f.prefixes.add(m, p, f.reached)
		} else {
			f.keys.add(m, p, f.reached)
		}
	}
}

func (f *Follower) Reached(t time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reached = t
}

// freshAsOf returns a time before which every change has been invalidated and confirmed.
func (f *Follower) freshAsOf() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	// In the order in which changes move, so that none is overlooked on its way.
	return earliest(f.reached, f.keys.oldest(), f.prefixes.oldest(), f.cluster.oldest())
}

// Lag returns the age of the oldest change that caches may not know of.
func (f *Follower) Lag() time.Duration { return time.Since(f.freshAsOf()) }

// Ready reports that the first sweep is confirmed, that all maps are followed, and that the lag is short.
func (f *Follower) Ready() bool {
	fresh := f.freshAsOf()
	return fresh.After(f.started) && time.Since(fresh) < readyLag && f.source.Stats().Unfollowed == 0
}

// earliest ignores times that are zero.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
