package redisbloom_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/sieve/sievetest"
	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/internal/testkit/leak"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

const (
	live, next = "hotkey-bloom:{products}", "hotkey-bloom:{products}:next"
	// patience is far more than anything needs, so that a busy machine fails no test.
	patience = 45 * time.Second
)

var size = flag.Int("keys", 50_000, "how many keys TestAccuracy puts in its filter")

func TestMain(m *testing.M) { leak.VerifyTestMain(m) }

func open(t *testing.T, rdb redis.Scripter, config redisbloom.Config) *redisbloom.Filter[string] {
	t.Helper()
	config.Name, config.Capacity = cmp.Or(config.Name, "products"), cmp.Or(config.Capacity, 1000)
	config.Timeout, config.Logger = cmp.Or(config.Timeout, patience), slog.New(slog.DiscardHandler)
	filter, err := redisbloom.New[string](rdb, config)
	require.NoError(t, err)
	return filter
}

// built returns a filter that holds the key "old".
func built(t *testing.T, rdb redis.Scripter) *redisbloom.Filter[string] {
	t.Helper()
	filter := open(t, rdb, redisbloom.Config{})
	require.NoError(t, filter.Rebuild(t.Context(), sievetest.Source("old")))
	require.False(t, passes(t, filter, "absent"))
	return filter
}

func passes(t *testing.T, filter sievetest.Filter, key string) bool {
	t.Helper()
	return len(sievetest.Passing(t, filter, key)) == 1
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 10*time.Millisecond, what)
}

func TestContract(t *testing.T) {
	for name, rdb := range map[string]redis.Scripter{"standalone": redistest.Start(t).Client(), "cluster": redistest.StartCluster(t).Client()} {
		t.Run(name, func(t *testing.T) {
			sievetest.Contract(t, func(t *testing.T) sievetest.Filter { return open(t, rdb, redisbloom.Config{Name: t.Name()}) })
		})
	}
}

func TestAccuracy(t *testing.T) {
	sievetest.Accuracy(t, open(t, redistest.Start(t).Client(), redisbloom.Config{Capacity: *size}), *size)
}

// Filters outlive the processes that wrote them. If this test has to change, so
// must the format's marker and docs/bloom.md.
func TestStoredFormat(t *testing.T) {
	rdb := redistest.Start(t).Client()
	require.NoError(t, open(t, rdb, redisbloom.Config{Capacity: 10}).Rebuild(t.Context(), sievetest.Source("product:42")))
	require.Equal(t, []string{live}, rdb.Keys(t.Context(), "*").Val())
	require.InDelta(t, 60, rdb.TTL(t.Context(), live).Val().Minutes(), 5)
	stored := rdb.Get(t.Context(), live).Val()
	require.Regexp(t, `^hotkey-bloom/1 96 7 [A-Z2-7]{26} [0-9a-f]{40} +$`, stored[:128])
	require.Equal(t, "\x00\x00\x03\xf8\x00\x00\x00\x00\x00\x00\x00\x00", stored[128:])
}

func TestAFilterOfTheFirstReleaseIsUsed(t *testing.T) {
	rdb := redistest.Start(t).Client()
	history := rdb.InfoMap(t.Context(), "replication").Item("Replication", "master_replid")
	header := fmt.Sprintf("%-128s", "hotkey-bloom/1 96 7 ABCDEFGHIJKLMNOPQRSTUVWXYZ "+history)
	require.NoError(t, rdb.Set(t.Context(), live, header+"\x00\x00\x03\xf8\x00\x00\x00\x00\x00\x00\x00\x00", time.Hour).Err())
	require.Equal(t, []string{"product:42"}, sievetest.Passing(t, open(t, rdb, redisbloom.Config{}), "product:42", "absent"))
}

func TestOutsideWritersRunTheScript(t *testing.T) {
	server := redistest.Start(t)
	filter := built(t, server.Client())
	output, err := exec.Command("redis-cli", "-u", "redis://"+server.Addr(), "--eval", "filter.lua", live, next, ",", "add", "a", "b").Output()
	require.NoError(t, err)
	require.Equal(t, "1\n", string(output))
	require.Equal(t, []string{"a", "b"}, sievetest.Passing(t, filter, "a", "b", "c"))
}

func TestOtherDataIsNeitherTrustedNorChanged(t *testing.T) {
	rdb := redistest.Start(t).Client()
	filter := built(t, rdb)
	require.NoError(t, rdb.SetRange(t.Context(), live, 0, "hotkey-bloom/2").Err())
	before := rdb.Get(t.Context(), live).Val()
	require.True(t, passes(t, filter, "absent"))
	require.ErrorContains(t, filter.Add(t.Context(), "new"), "other than a hotkey-bloom/1 filter")
	require.ErrorContains(t, filter.Rebuild(t.Context(), sievetest.Source()), "other than a hotkey-bloom/1 filter")
	require.Equal(t, before, rdb.Get(t.Context(), live).Val())
}

func TestProcessesFollowTheStoredSize(t *testing.T) {
	rdb := redistest.Start(t).Client()
	small, large := built(t, rdb), open(t, rdb, redisbloom.Config{Capacity: 100_000, FalsePositiveRate: 0.001})
	require.NoError(t, large.Rebuild(t.Context(), func(ctx context.Context, _ func(string)) error { return small.Add(ctx, "during") }))
	require.NoError(t, small.Add(t.Context(), "after"))
	for _, filter := range []sievetest.Filter{small, large} {
		require.Equal(t, []string{"during", "after"}, sievetest.Passing(t, filter, "during", "after", "absent"))
	}
}

// newCache returns the cache of a new process.
func newCache(t *testing.T, filter client.Tier[string], table *sync.Map) *client.Cache[string] {
	c, err := client.New(client.Config{App: "shop", Standalone: true})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	cache, err := client.NewCache(c, client.CacheConfig[string]{
		Tiers: []client.Tier[string]{filter},
		Load: func(_ context.Context, key string) (string, error) {
			if _, found := table.Load(key); !found {
				return "", client.ErrNotFound
			}
			return key, nil
		},
	})
	require.NoError(t, err)
	return cache
}

func TestARowInsertedThroughOneCacheIsFoundThroughAnother(t *testing.T) {
	server := redistest.Start(t)
	var table sync.Map
	writer, reader := newCache(t, built(t, server.Client()), &table), newCache(t, open(t, server.Client(), redisbloom.Config{}), &table)
	insert := func(key string) error {
		return writer.Update(t.Context(), key, func(context.Context) error { table.Store(key, true); return nil })
	}
	finds := func(cache *client.Cache[string], key string) bool {
		_, err := cache.Get(t.Context(), key)
		return err == nil
	}
	require.False(t, finds(reader, "new"))
	require.Zero(t, reader.Stats().Loads)
	require.NoError(t, insert("new"))
	require.True(t, finds(reader, "new"))

	allowWrites(t, server, false)
	require.ErrorIs(t, insert("late"), client.ErrUnconfirmed)
	require.True(t, finds(writer, "late"))
	allowWrites(t, server, true)
	eventually(t, "the add is repeated", func() bool { return finds(reader, "late") })
}

func TestMaintainBuildsOnceForTheFleet(t *testing.T) {
	rdb := redistest.Start(t).Client()
	var scans atomic.Int32
	for range 4 {
		maintain(t, open(t, rdb, redisbloom.Config{}), &scans)
	}
	for want := range int32(2) {
		eventually(t, "the filter is built", func() bool { return rdb.Exists(t.Context(), live).Val() == 1 })
		require.Equal(t, want+1, scans.Load())
		require.NoError(t, rdb.Del(t.Context(), live).Err())
	}
}

func TestMaintainRebuildsBeforeMaxAge(t *testing.T) {
	rdb := redistest.Start(t).Client()
	filter := built(t, rdb)
	require.NoError(t, rdb.Expire(t.Context(), live, 29*time.Minute).Err())
	maintain(t, filter, new(atomic.Int32))
	eventually(t, "a row that nobody reported is found", func() bool { return passes(t, filter, "scanned") })
}

func maintain(t *testing.T, filter *redisbloom.Filter[string], scans *atomic.Int32) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		filter.Maintain(t.Context(), func(_ context.Context, add func(string)) error {
			scans.Add(1)
			add("scanned")
			return nil
		})
	})
}

func TestBadConfig(t *testing.T) {
	for config, want := range map[redisbloom.Config]string{
		{Capacity: 1}:                         "set Name",
		{Name: "a}b", Capacity: 1}:            "braces",
		{Name: "a"}:                           "set Capacity",
		{Name: "a", Capacity: 1, MaxAge: 60}:  "MaxAge",
		{Name: "a", Capacity: 1, Timeout: -1}: "Timeout",
	} {
		_, err := redisbloom.New[string](&redis.Client{}, config)
		require.ErrorContains(t, err, want)
	}
}

func TestOneAddressOfAClusterReachesTheFilter(t *testing.T) {
	cluster := redistest.StartCluster(t)
	whole := open(t, cluster.Client(), redisbloom.Config{})
	for _, member := range cluster.Masters {
		require.NoError(t, built(t, member.Client()).Add(t.Context(), member.Addr()))
		require.Equal(t, []string{member.Addr()}, sievetest.Passing(t, whole, member.Addr(), "absent"))
	}
}

func TestTheDocumentedCommandsSufficeAndAMissingOneIsNamed(t *testing.T) {
	manual, err := os.ReadFile("../../docs/bloom.md")
	require.NoError(t, err)
	rights := strings.Fields(regexp.MustCompile(`(?m)^ACL SETUSER .*? (\+.*)$`).FindStringSubmatch(string(manual))[1])
	ctx, server := t.Context(), redistest.Start(t)
	without := func(right string) error {
		setUser := []any{"acl", "setuser", "shop", "reset", "on", ">secret", "~hotkey-bloom:*"}
		for _, r := range rights {
			if r != right {
				setUser = append(setUser, r)
			}
		}
		for _, command := range [][]any{setUser, {"flushall"}, {"script", "flush"}} {
			require.NoError(t, server.Client().Do(ctx, command...).Err())
		}
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), Username: "shop", Password: "secret"})
		defer rdb.Close()
		var log strings.Builder
		filter, err := redisbloom.New[string](rdb, redisbloom.Config{Name: "products", Capacity: 10, Timeout: patience, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		require.NoError(t, err)
		if err := filter.Rebuild(ctx, sievetest.Source("old")); err != nil {
			return err
		}
		if passes(t, filter, "absent") {
			return errors.New(log.String())
		}
		return filter.Clear(ctx, "")
	}
	require.NoError(t, without(""))
	for _, right := range rights {
		if right != "+pttl" { // which only Maintain needs
			require.Regexp(t, `(refused |\(in )`+strings.ToUpper(right[1:])+`[:)]`, without(right))
		}
	}
}

func TestDescribe(t *testing.T) {
	info := open(t, &redis.Client{}, redisbloom.Config{Place: "eu"}).Describe()
	require.Equal(t, client.TierInfo{Store: "bloom:products@eu", TTL: time.Hour, Filter: true}, info)
}
