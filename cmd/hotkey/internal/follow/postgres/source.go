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
	// MinWAL is one segment of the usual size. The server keeps WAL in whole segments, so less would only cause sweeps.
	MinWAL = 16 << 20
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
	// Maps that cannot be followed are first swept after as long.
	Timeout time.Duration
	Logger  *slog.Logger

	lookPeriod time.Duration // for tests
}

// Source follows one database.
type Source struct {
	Config
	gaps, unfollowed, invisible, retained atomic.Int64

	pace pace // belongs to the watcher during a session
}

// Open returns a source, if the database can be followed. If it needs mending, the error is Problems.
func Open(ctx context.Context, config Config) (*Source, error) {
	s := &Source{Config: config, pace: newPace(config.Timeout)}
	s.unfollowed.Store(int64(len(s.Maps)))
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Source) Run(ctx context.Context, sink follow.Sink) {
	for logged := ""; ; {
		began, gaps := time.Now(), s.gaps.Load()
		err := s.runSession(ctx, sink)
		s.unfollowed.Store(int64(len(s.Maps)))
		s.invisible.Store(0)
		s.retained.Store(0)
		if ctx.Err() != nil {
			return
		}
		streamed := s.gaps.Load() > gaps
		if streamed || err.Error() != logged {
			logged = err.Error()
			s.Logger.Warn("no stream from PostgreSQL; trying again", "error", err)
		}
		if !clock.Sleep(ctx, s.pace.afterSession(time.Since(began), streamed, err)) {
			return
		}
	}
}

func (s *Source) Stats() follow.SourceStats {
	return follow.SourceStats{Gaps: s.gaps.Load(), Unfollowed: s.unfollowed.Load(), Invisible: s.invisible.Load(), RetainedBytes: s.retained.Load()}
}
