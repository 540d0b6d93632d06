package redistier

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client/internal/redisconn"
	"github.com/hotkey/hotkey/client/internal/writes"
)

// resumeWithin is how soon a Clear must follow one that ran out of time, to count as its retry.
const resumeWithin = 30 * time.Second

// Clear removes the entries and copies of all keys with a prefix, by scanning every
// master. If the context ends first it fails, and the next call with that prefix goes
// on from there. That call vouches only for writes made before the first.
func (t *Tier[V]) Clear(ctx context.Context, prefix string) (err error) {
	s := t.sweeps.take(prefix, !writes.IsFirstAttempt(ctx))
	defer t.sweeps.release(prefix, s)
	if err = t.sweep(ctx, prefix, s); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("still clearing Redis: %w", ctx.Err())
	}
	s.scans = nil // a cursor means nothing to the master's successor
	return fmt.Errorf("clear Redis: %w", err)
}

// sweep is the progress of clearing a prefix.
type sweep struct {
	began, paused time.Time
	scans         []scan // those left
}

type scan struct {
	master  *redis.Client
	pattern string
	cursor  uint64
}

func (t *Tier[V]) sweep(ctx context.Context, prefix string, s *sweep) (err error) {
	if s.scans == nil {
		if s.scans, err = t.planScans(ctx, prefix); err != nil {
			return err
		}
	}
	for len(s.scans) > 0 {
		current := &s.scans[0]
		names, next, err := t.redis.Scan(ctx, current.master, current.pattern, current.cursor)
		if err == nil {
			err = redisconn.FirstError(t.unlink(ctx, names))
		}
		if err != nil {
			return err
		}
		if current.cursor = next; next == 0 {
			s.scans = s.scans[1:]
		}
	}
	return nil
}

var globSyntax = regexp.MustCompile(`[*?[\]\\]`)

// planScans takes all entries before any copy, as Delete does.
func (t *Tier[V]) planScans(ctx context.Context, prefix string) (scans []scan, err error) {
	masters, err := t.redis.Masters(ctx)
	if err != nil {
		return nil, err
	}
	keys := globSyntax.ReplaceAllString(prefix, `\$0`) + "*"
	patterns := []string{t.entryName(keys)}
	if t.redis.Clustered() {
		patterns = append(patterns, t.copyName(strings.Repeat("?", len(redisconn.Tags[0])), keys))
	}
	for _, pattern := range patterns {
		for _, master := range masters {
			scans = append(scans, scan{master: master, pattern: pattern})
		}
	}
	return scans, nil
}

// sweeps keeps the unfinished sweeps between calls. A running one belongs to its
// call, so a second call for that prefix meanwhile makes a whole sweep of its own.
type sweeps struct {
	mu      sync.Mutex
	paused  map[string]*sweep
	running int
}

func (all *sweeps) take(prefix string, resume bool) *sweep {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.forgetOld()
	all.running++
	if s := all.paused[prefix]; s != nil && resume {
		delete(all.paused, prefix)
		return s
	}
	return &sweep{began: time.Now()}
}

// release keeps, of two unfinished sweeps, the one that began later and so covers more writes.
func (all *sweeps) release(prefix string, s *sweep) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.running--
	if other := all.paused[prefix]; other != nil && other.began.After(s.began) {
		return
	}
	delete(all.paused, prefix)
	if len(s.scans) > 0 {
		if all.paused == nil {
			all.paused = map[string]*sweep{}
		}
		s.paused, all.paused[prefix] = time.Now(), s
	}
}

func (all *sweeps) any() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.forgetOld()
	return all.running+len(all.paused) > 0
}

func (all *sweeps) forgetOld() {
	maps.DeleteFunc(all.paused, func(_ string, s *sweep) bool { return time.Since(s.paused) > resumeWithin })
}
