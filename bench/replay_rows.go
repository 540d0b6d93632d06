package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/rig"
)

// A value is its version, in so many digits, and then padding.
const valueBytes, versionDigits = 1024, 9

var padding = strings.Repeat("v", valueBytes-versionDigits)

func valueOf(version int) string { return fmt.Sprintf("%0*d%s", versionDigits, version, padding) }

// originRows writes and reads the origin's keys, and holds each read against the writes before it.
type originRows map[string]*originRow

type originRow struct {
	committing sync.Mutex
	version    int

	mu sync.Mutex
	// outdated has, for each old version, when a write of a newer one first returned.
	outdated       []time.Time
	reads, stale   int
	worstStaleness time.Duration
}

// stock gives every key its first value.
func (r replay) stock() originRows {
	rows := originRows{}
	for _, key := range r.reads {
		if rows[key] == nil {
			rows[key] = &originRow{}
		}
	}
	r.Within(func() {
		c, value := r.masters[0].Rueidis(0), valueOf(0)
		for names := range slices.Chunk(slices.Collect(maps.Keys(rows)), rig.BatchSize) {
			var commands rueidis.Commands
			for _, key := range names {
				commands = append(commands, c.B().Set().Key(key).Value(value).Build())
			}
			require.NoError(r, rig.Pipeline(r.Context(), c, commands))
		}
	})
	return rows
}

func (rows originRows) write(ctx context.Context, s service, key string) error {
	row := rows[key]
	row.committing.Lock()
	row.version++
	version := row.version
	err := s.redis.Do(ctx, s.redis.B().Set().Key(key).Value(valueOf(version)).Build()).Error()
	row.committing.Unlock()
	if err != nil {
		return err
	}
	if err := s.invalidate(ctx, key); err != nil {
		return err
	}
	row.mu.Lock()
	defer row.mu.Unlock()
	for len(row.outdated) < version {
		row.outdated = append(row.outdated, time.Now())
	}
	return nil
}

func (rows originRows) read(ctx context.Context, s service, key string) error {
	start := time.Now()
	value, err := s.get(ctx, key)
	if err != nil {
		return err
	}
	if len(value) != valueBytes {
		return fmt.Errorf("a read returned %d bytes", len(value))
	}
	version, err := strconv.Atoi(value[:versionDigits])
	row := rows[key]
	row.mu.Lock()
	defer row.mu.Unlock()
	if row.reads++; version < len(row.outdated) && row.outdated[version].Before(start) {
		row.stale, row.worstStaleness = row.stale+1, max(row.worstStaleness, start.Sub(row.outdated[version]))
	}
	return err
}

func (rows originRows) verdict() (reads, stale int, worstStaleness time.Duration) {
	for _, row := range rows {
		reads, stale, worstStaleness = reads+row.reads, stale+row.stale, max(worstStaleness, row.worstStaleness)
	}
	return reads, stale, worstStaleness
}
