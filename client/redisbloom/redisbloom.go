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
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/redisconn"
	"github.com/hotkey/hotkey/client/internal/sieve"
)

const (
	// batchSize keeps each script, during which Redis serves nobody else, to a few milliseconds.
	batchSize = 250
	// writeTimeout is how long an add waits for Redis, and holds up its writer.
	writeTimeout = 500 * time.Millisecond
	keyPrefix    = "hotkey-bloom:"
)

var (
	//go:embed filter.lua
	scriptText string
	script     = redisconn.NewScript(scriptText)
)

// Config configures a Filter. It needs Name and Capacity.
type Config struct {
	// Name is the filter's name in Redis. All who use one name share one filter.
	Name string
	// Place names the Redis to the cluster, like the Place of a redistier.Config.
	Place string
	// Capacity is how many keys a rebuild makes room for. With more the filter
	// lets more absent keys through, but hides none.
	Capacity int
	// FalsePositiveRate is the part of absent keys that a full filter lets
	// through. The default, 0.01, costs 1.2 bytes for each key.
	FalsePositiveRate float64
	// MaxAge is how long a filter is used after it was built, and so bounds the
	// harm of an insert that nobody reported. Default: 1 h.
	MaxAge time.Duration
	// Timeout is how long a read waits for a silent Redis before it passes through. Default: 100 ms.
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
	redis        *redisconn.Conn
	config       Config
	keys         []string
	bits, hashes uint
}

// New returns a filter in a standalone, Sentinel or Cluster Redis. It takes a
// *redis.Client or a *redis.ClusterClient, and sends no command.
func New[V any](rdb redis.Scripter, config Config) (*Filter[V], error) {
	bits, hashes, err := sieve.Size(config.Capacity, config.FalsePositiveRate)
	if err = cmp.Or(config.check(), err); err != nil {
		return nil, fmt.Errorf("hotkey: redisbloom.Config: %w", err)
	}
	config.MaxAge = cmp.Or(config.MaxAge, time.Hour)
	config.Timeout = cmp.Or(config.Timeout, 100*time.Millisecond)
	config.Logger = cmp.Or(config.Logger, slog.Default()).With("filter", config.Name)
	conn, err := redisconn.New(rdb, redisconn.Config{
		Prefix: keyPrefix, Timeout: max(config.Timeout, writeTimeout), Logger: config.Logger,
		Patience: func() time.Duration { return config.Timeout },
	})
	if err != nil {
		return nil, fmt.Errorf("hotkey: redisbloom: %w", err)
	}
	key := keyPrefix + "{" + config.Name + "}"
	return &Filter[V]{redis: conn, config: config, keys: []string{key, key + ":next"}, bits: bits, hashes: hashes}, nil
}

// Describe names the store by the filter's name and its Redis.
func (f *Filter[V]) Describe() client.TierInfo {
	return client.TierInfo{Store: f.redis.StoreName("bloom:"+f.config.Name, f.config.Place), TTL: f.config.MaxAge, Filter: true}
}

// Add lets keys through for the whole fleet. Cache.Invalidate and Cache.Update
// call it, and repeat it if it fails. So must any other caller.
func (f *Filter[V]) Add(ctx context.Context, keys ...string) error {
	for batch := range slices.Chunk(keys, batchSize) {
		if err := f.run(ctx, writeTimeout, batch, "add").Err(); err != nil {
			return fmt.Errorf("hotkey: add to the Bloom filter %q: %w", f.config.Name, err)
		}
	}
	return nil
}

// Delete adds the keys: they were written, so they may now exist.
func (f *Filter[V]) Delete(ctx context.Context, keys []string) error { return f.Add(ctx, keys...) }

// Clear drops the filter, and any rebuild under way: any key may now exist.
func (f *Filter[V]) Clear(ctx context.Context, _ string) error {
	if err := f.run(ctx, writeTimeout, nil, "drop").Err(); err != nil {
		return fmt.Errorf("hotkey: drop the Bloom filter %q: %w", f.config.Name, err)
	}
	return nil
}

func (f *Filter[V]) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	var calls []redisconn.Call
	for batch := range slices.Chunk(requests, batchSize) {
		keys := make([]string, len(batch))
		for i, request := range batch {
			keys[i] = request.Key
		}
		calls = append(calls, f.call(keys, "absent"))
	}
	absent := make([]bool, len(requests))
	for n, reply := range f.redis.Read(ctx, nil, calls...) {
		places, _ := reply.Int64Slice() // none after an error, so those reads pass through
		for _, place := range places {
			absent[n*batchSize+int(place)] = true
		}
	}
	return sieve.Fetch(ctx, requests, absent, next)
}

// run runs an operation of the script, and waits for the longer of timeout and the configured one.
func (f *Filter[V]) run(ctx context.Context, timeout time.Duration, keys []string, operation ...any) *redis.Cmd {
	return f.redis.Do(ctx, max(timeout, f.config.Timeout), f.call(keys, operation...))[0]
}

func (f *Filter[V]) call(keys []string, operation ...any) redisconn.Call {
	args := slices.Grow(operation, len(keys))
	for _, key := range keys {
		args = append(args, key)
	}
	return script.Call(f.keys, args...)
}
