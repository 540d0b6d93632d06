package redistier

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

var errUnfinished = errors.New("still clearing Redis")

// Delete removes the keys' entries, and then their copies. If it fails, this
// tier reads those keys from the origin until a later Delete succeeds.
func (t *Tier[V]) Delete(ctx context.Context, keys []string) error {
	attempt := t.distrust.attempts.Add(1)
	var entries, copies []string
	for _, key := range keys {
		entries = append(entries, t.entryName(key))
		if t.redis.cluster != nil { // another process may split what this one does not
			for _, tag := range copyTags {
				copies = append(copies, t.copyName(tag, key))
			}
		}
	}
	for _, names := range [][]string{entries, copies} {
		if err := t.redis.unlink(ctx, names); err != nil {
			t.distrust.add(keys, attempt)
			return err
		}
	}
	// Once the tier has lost track, it cannot count on the cache having done so too.
	if s := t.distrust.remove(keys, attempt); s != nil && s.running.TryLock() {
		defer s.running.Unlock()
		return t.sweep(ctx, s)
	}
	return nil
}

// Clear removes the entries and copies of all keys with a prefix, by scanning
// every master. If that takes over half of the context's time it fails, and the
// next call goes on from there.
func (t *Tier[V]) Clear(ctx context.Context, prefix string) error {
	s := t.distrust.addPrefix(prefix)
	if !s.running.TryLock() {
		return errUnfinished
	}
	defer s.running.Unlock()
	return t.sweep(ctx, s)
}

// sweep is the progress of clearing a prefix.
type sweep struct {
	prefix  string
	running sync.Mutex
	scans   []scan // those left; nil before the start
}

type scan struct {
	master  *redis.Client
	pattern string
	cursor  uint64
}

func (t *Tier[V]) sweep(ctx context.Context, s *sweep) (err error) {
	start := time.Now()
	deadline, limited := ctx.Deadline()
	if s.scans == nil {
		if s.scans, err = t.planScans(ctx, s.prefix); err != nil {
			return err
		}
	}
	for len(s.scans) > 0 {
		if limited && time.Since(start) > deadline.Sub(start)/2 {
			return errUnfinished
		}
		if s.scans[0].cursor, err = t.clearPage(ctx, s.scans[0]); err != nil {
			s.scans = nil // a cursor means nothing to the next master
			return err
		}
		if s.scans[0].cursor == 0 {
			s.scans = s.scans[1:]
		}
	}
	t.distrust.swept(s)
	return nil
}

var globSyntax = regexp.MustCompile(`[*?[\]\\]`)

func (t *Tier[V]) planScans(ctx context.Context, prefix string) (scans []scan, err error) {
	masters, err := t.redis.masters(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the Redis masters: %w", err)
	}
	keys := globSyntax.ReplaceAllString(prefix, `\$0`) + "*"
	patterns := []string{t.entryName(keys)}
	if t.redis.cluster != nil {
		patterns = append(patterns, t.copyName(strings.Repeat("?", len(copyTags[0])), keys))
	}
	for _, pattern := range patterns {
		for _, master := range masters {
			scans = append(scans, scan{master: master, pattern: pattern})
		}
	}
	return scans, nil
}

func (t *Tier[V]) clearPage(ctx context.Context, s scan) (cursor uint64, err error) {
	page, err := within(ctx, t.config.Timeout, func(ctx context.Context) (*redis.ScanCmd, error) {
		page := s.master.Scan(ctx, s.cursor, s.pattern, maxPipeline)
		return page, page.Err()
	})
	if err != nil {
		return 0, fmt.Errorf("scan Redis: %w", err)
	}
	names, cursor := page.Val()
	return cursor, t.redis.unlink(ctx, names)
}
