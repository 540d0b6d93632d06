// Package redisbloom keeps reads of keys that do not exist away from a Cache's
// loader, with a Bloom filter that the whole fleet shares in plain Redis.
//
// Cache.Invalidate or Cache.Update after an insert adds the key. Whenever the
// filter is missing, out of reach or in doubt, reads pass through.
package redisbloom

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/sieve"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// batchSize keeps each script, during which Redis serves nobody else, to a few milliseconds.
	batchSize = 250
	// restFor is how long reads leave Redis alone after it has failed.
	restFor = time.Second
)

var (
	//go:embed filter.lua
	scriptText string
	script     = redis.NewScript(scriptText)
)

// Config configures a Filter. It needs Name and Capacity.
type Config struct {
	// Name is the filter's name in Redis. All who use one name share one filter.
	Name string
	// Capacity is how many keys a rebuild makes room for. With more the filter
	// lets more absent keys through, but hides none.
	Capacity int
	// FalsePositiveRate is the part of absent keys that a full filter lets
	// through. The default, 0.01, costs 1.2 bytes for each key.
	FalsePositiveRate float64
	// MaxAge is how long a filter is used after it was built, and so bounds the
	// harm of an insert that nobody reported. Default: 1 h.
	MaxAge time.Duration
	// Timeout is how long a read waits for Redis before it passes through. Default: 250 ms.
	Timeout time.Duration
	// Logger hears when lookups and Maintain fail. The default is slog.Default.
	Logger *slog.Logger
}

func (c Config) check() error {
	switch {
	case c.Name == "" || strings.ContainsAny(c.Name, "{}"):
		return errors.New("set Name, without braces")
	case c.MaxAge != 0 && c.MaxAge < time.Second:
		return errors.New("MaxAge is less than a second")
	case c.Timeout < 0:
		return errors.New("the Timeout is negative")
	}
	return nil
}

// Filter is a client.Tier that answers ErrNotFound for keys that were never
// added. It lets every read through until some process has built it.
type Filter[V any] struct {
	redis        redis.Scripter
	config       Config
	keys         []string
	bits, hashes uint
	doubts       doubts

	clock     clock.Clock
	restUntil atomic.Int64 // zero while Redis works
}

// New returns a filter in a standalone, Sentinel or Cluster Redis. It sends no command.
func New[V any](rdb redis.Scripter, config Config) (*Filter[V], error) {
	if rdb == nil {
		return nil, errors.New("hotkey: the Redis client is nil")
	}
	bits, hashes, err := sieve.Size(config.Capacity, config.FalsePositiveRate)
	if err = cmp.Or(config.check(), err); err != nil {
		return nil, fmt.Errorf("hotkey: redisbloom.Config: %w", err)
	}
	config.MaxAge = cmp.Or(config.MaxAge, time.Hour)
	config.Timeout = cmp.Or(config.Timeout, 250*time.Millisecond)
	config.Logger = cmp.Or(config.Logger, slog.Default()).With("filter", config.Name)
	key := "hotkey-bloom:{" + config.Name + "}"
	return &Filter[V]{redis: rdb, config: config, keys: []string{key, key + ":next"}, bits: bits, hashes: hashes, clock: clock.New()}, nil
}

// Add lets keys through for the whole fleet. Cache.Invalidate and Cache.Update
// call it, and repeat it if it fails; until then only this Filter lets them through.
func (f *Filter[V]) Add(ctx context.Context, keys ...string) error {
	if err := f.add(ctx, keys); err != nil {
		f.doubts.add(keys)
		return fmt.Errorf("hotkey: add to the Bloom filter %q: %w", f.config.Name, err)
	}
	f.doubts.remove(keys)
	return nil
}

func (f *Filter[V]) add(ctx context.Context, keys []string) error {
	if err := f.dropIfInDoubt(ctx); err != nil {
		return err
	}
	for batch := range slices.Chunk(keys, batchSize) {
		if err := f.run(ctx, batch, "add").Err(); err != nil {
			return err
		}
	}
	return nil
}

// Delete adds the keys: they were written, so they may now exist.
func (f *Filter[V]) Delete(ctx context.Context, keys []string) error { return f.Add(ctx, keys...) }

// Clear drops the filter, and any rebuild under way: any key may now exist.
func (f *Filter[V]) Clear(ctx context.Context, _ string) error {
	f.doubts.addAll()
	if err := f.dropIfInDoubt(ctx); err != nil {
		return fmt.Errorf("hotkey: drop the Bloom filter %q: %w", f.config.Name, err)
	}
	return nil
}

func (f *Filter[V]) dropIfInDoubt(ctx context.Context) error {
	return f.doubts.settleAll(func() error { return f.run(ctx, nil, "drop").Err() })
}

func (f *Filter[V]) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	// Doubts are read first: one that ends during the lookup may have ended too late for it.
	var keys []string
	var places []int
	for i, request := range requests {
		if !f.doubts.has(request.Key) {
			keys, places = append(keys, request.Key), append(places, i)
		}
	}
	absent := make([]bool, len(requests))
	for _, i := range f.lookUp(ctx, keys) {
		absent[places[i]] = true
	}
	return sieve.Fetch(ctx, requests, absent, next)
}

// lookUp returns the places of the keys that are known to be absent.
func (f *Filter[V]) lookUp(ctx context.Context, keys []string) []int64 {
	if len(keys) == 0 || f.resting() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, f.config.Timeout)
	defer cancel()
	absent, err := f.run(limited, keys, "absent").Int64Slice()
	switch {
	case err == nil:
		if f.restUntil.Swap(0) != 0 {
			f.config.Logger.Info("hotkey: the Bloom filter answers again")
		}
	case ctx.Err() == nil:
		if f.restUntil.Swap(int64(f.clock.Now()+restFor)) == 0 {
			f.config.Logger.Warn("hotkey: the Bloom filter does not answer, so reads pass through", "error", err)
		}
	}
	return absent
}

// resting is false for one read at the end of each rest, which tries Redis for all.
func (f *Filter[V]) resting() bool {
	until, now := f.restUntil.Load(), f.clock.Now()
	return until != 0 && (int64(now) < until || !f.restUntil.CompareAndSwap(until, int64(now+restFor)))
}

// run runs an operation of the script. It returns when ctx ends, which go-redis
// by default does not while it waits for a reply.
func (f *Filter[V]) run(ctx context.Context, keys []string, operation ...any) *redis.Cmd {
	args := slices.Grow(operation, len(keys))
	for _, key := range keys {
		args = append(args, key)
	}
	reply := make(chan *redis.Cmd, 1)
	go func() { reply <- script.Run(ctx, f.redis, f.keys, args...) }()
	select {
	case cmd := <-reply:
		return cmd
	case <-ctx.Done():
		return redis.NewCmdResult(nil, context.Cause(ctx))
	}
}
