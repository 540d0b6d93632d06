// Package postgres is a follow.Source on PostgreSQL's logical replication.
//
// Its slot is temporary, so the server keeps nothing for a follower that is gone.
// In return a stream cannot be resumed, and each new one begins with a sweep.
package postgres

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// MinTimeout leaves room for a few looks at the server.
	MinTimeout = 3 * lookPeriod
	// MaxTimeout is also the longest that a new slot waits for one open transaction.
	MaxTimeout = 10 * time.Minute

	firstRetry, lastRetry = 100 * time.Millisecond, 2 * time.Second
)

// Config configures a Source.
type Config struct {
	// URL is a connection string in either of libpq's forms.
	URL         string
	Publication string
	Maps        []*follow.Map
	// MaxWAL is how many bytes of WAL the slot may hold before it is given up.
	// Zero stands for the server's max_wal_size.
	MaxWAL int64
	// Timeout is how long the follower and the server each wait for the other.
	// Maps that cannot be followed are swept as often.
	Timeout time.Duration
	Logger  *slog.Logger

	lookPeriod time.Duration // for tests
}

// Source follows one database.
type Source struct {
	Config
	gaps, unfollowed, invisible, retained atomic.Int64

	// These outlast a session, and belong to its watcher.
	slotWait     time.Duration
	blindSweepAt time.Time // zero while all maps are followed
}

// Open returns a source, if the database can be followed. If it needs mending, the error is Problems.
func Open(ctx context.Context, config Config) (*Source, error) {
	s := &Source{Config: config, slotWait: config.Timeout}
	s.unfollowed.Store(int64(len(s.Maps)))
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Source) Run(ctx context.Context, sink follow.Sink) {
	for pause, logged := firstRetry, ""; ; pause = min(2*pause, lastRetry) {
		began, gaps := time.Now(), s.gaps.Load()
		err := s.runSession(ctx, sink)
		s.unfollowed.Store(int64(len(s.Maps)))
		s.invisible.Store(0)
		s.retained.Store(0)
		if ctx.Err() != nil {
			return
		}
		if streamed := s.gaps.Load() > gaps; streamed || err.Error() != logged {
			logged = err.Error()
			s.Logger.Warn("no stream from PostgreSQL; trying again", "error", err)
		}
		if hasCode(err, lockNotAvailable) { // long transactions may overlap for ever
			s.slotWait = min(2*s.slotWait, MaxTimeout)
		} else {
			s.slotWait = s.Timeout
		}
		if time.Since(began) > s.Timeout {
			pause = firstRetry
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}

func (s *Source) Stats() follow.SourceStats {
	return follow.SourceStats{Gaps: s.gaps.Load(), Unfollowed: s.unfollowed.Load(), Invisible: s.invisible.Load(), RetainedBytes: s.retained.Load()}
}
