//go:build unix

package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/pgtest"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

// asFollower makes the test's program the command itself, so that a test can kill or freeze it.
const asFollower = "TEST_AS_FOLLOWER"

func init() {
	if os.Getenv(asFollower) != "" {
		main()
	}
}

// noProduct is what a reader finds where there is no row.
const noProduct = "no such product"

// followed is a database, a cluster, and a reader that keeps all it reads for an hour.
type followed struct {
	t        *testing.T
	postgres *pgtest.Server
	db       *pgtest.Database
	cluster  *nodetest.Cluster
	nodes    string
	reader   *client.Cache[string]
	filter   *redisbloom.Filter[string] // nil without Redis
}

func newFollowed(t *testing.T, nodes int, withRedis bool, settings ...string) *followed {
	t.Parallel()
	f := &followed{t: t, postgres: pgtest.Start(t, settings...), cluster: nodetest.Start(t, nodes)}
	f.nodes = strings.Join(f.cluster.Addrs(), ",")
	f.db = f.postgres.NewDatabase(t, `
		CREATE TABLE products (id int PRIMARY KEY, category int, name text);
		ALTER TABLE products REPLICA IDENTITY FULL;
		INSERT INTO products VALUES (1, 7, 'teapot'), (2, 7, 'cup');
		CREATE PUBLICATION hotkey FOR TABLE products`)
	logger := slog.New(slog.DiscardHandler)
	var tiers []client.Tier[string]
	if withRedis {
		rdb := redistest.Start(t).Client()
		shared, err := redistier.New[string](rdb, redistier.Config{Namespace: "shop", TTL: time.Hour, NotFoundTTL: time.Hour, Timeout: patience, Logger: logger})
		require.NoError(t, err)
		f.filter, err = redisbloom.New[string](rdb, redisbloom.Config{Name: "products", Capacity: 1000, Timeout: patience, Logger: logger})
		require.NoError(t, err)
		tiers = append(tiers, f.filter, shared)
	}
	sdk, err := client.New(client.Config{App: "shop", Nodes: f.cluster.Addrs(), Logger: logger})
	require.NoError(t, err)
	t.Cleanup(func() { _ = sdk.Close() })
	f.reader, err = client.NewCache(sdk, client.CacheConfig[string]{Keep: client.KeepAll, TTL: time.Hour, NotFoundTTL: time.Hour, Load: f.load, Tiers: tiers})
	require.NoError(t, err)
	require.NoError(t, sdk.WaitReady(t.Context()))
	return f
}

func (f *followed) load(ctx context.Context, key string) (value string, err error) {
	parts := strings.Split(key, ":")
	query := map[string]string{
		"product":  "SELECT name FROM products WHERE id = $1",
		"unmapped": "SELECT name FROM products WHERE id = $1",
		"list":     "SELECT coalesce(string_agg(name, ',' ORDER BY id), '') FROM products WHERE category = $1",
	}[parts[0]]
	if err = f.db.Pool.QueryRow(ctx, query, parts[1]).Scan(&value); errors.Is(err, pgx.ErrNoRows) {
		err = client.ErrNotFound
	}
	return value, err
}

// buildFilter makes the Bloom filter hide all keys but these.
func (f *followed) buildFilter(p *follower, keys ...string) {
	p.awaitQuiet() // a sweep drops the filter
	require.NoError(f.t, f.filter.Rebuild(f.t.Context(), func(_ context.Context, add func(string)) error {
		for _, key := range keys {
			add(key)
		}
		return nil
	}))
}

func (f *followed) read(key string) string {
	value, err := f.reader.Get(f.t.Context(), key)
	if errors.Is(err, client.ErrNotFound) {
		return noProduct
	} else if err != nil {
		return err.Error()
	}
	return value
}

// sees waits until the reader has each key's value in memory. It takes a key, its value, and so on.
func (f *followed) sees(pairs ...string) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		misses := f.reader.Stats().Misses
		for i := 0; i < len(pairs); i += 2 {
			assert.Equal(t, pairs[i+1], f.read(pairs[i]), pairs[i])
		}
		assert.Equal(t, misses, f.reader.Stats().Misses)
	}, patience, poll)
}

func (f *followed) until(condition string) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { return f.db.Is(condition) }, patience, poll, condition)
}

// follower is a process of `hotkey follow`.
type follower struct {
	*exec.Cmd
	t    *testing.T
	log  output
	http string
}

// follow starts a follower, and waits until it is ready.
func (f *followed) follow(flags ...string) *follower {
	f.t.Helper()
	p := f.launch(flags...)
	p.awaitReady(true)
	return p
}

func (f *followed) launch(flags ...string) *follower {
	f.t.Helper()
	p := &follower{t: f.t, Cmd: exec.Command(os.Args[0], append([]string{"follow", "--nodes", f.nodes, "--app", "shop", "--http", freePort}, flags...)...)}
	p.Env = append(os.Environ(), asFollower+"=1", "HOTKEY_POSTGRES="+f.db.URL, "HOTKEY_MAP=products=product:{id}\nproducts=list:{category}:*\n")
	p.Stderr = &p.log
	require.NoError(f.t, p.Start())
	f.t.Cleanup(func() {
		p.kill()
		f.t.Log(&p.log)
		assert.NotContains(f.t, p.log.String(), "DATA RACE")
	})
	p.http = p.log.await(f.t, `http=(\S+)\n`)[1]
	return p
}

func (p *follower) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p *follower) get(path string) (status int, body string) {
	response, err := http.Get("http://" + p.http + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (p *follower) awaitReady(ready bool) {
	p.t.Helper()
	want := map[bool]int{true: http.StatusOK, false: http.StatusServiceUnavailable}[ready]
	require.Eventually(p.t, func() bool { status, _ := p.get("/readyz"); return status == want }, patience, poll)
}

// metric returns -1 for one that is missing.
func (p *follower) metric(name string) float64 {
	_, text := p.get("/metrics")
	match := regexp.MustCompile(`(?m)^hotkey_follow_` + name + ` (\S+)`).FindStringSubmatch(text)
	if match == nil {
		return -1
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func (p *follower) awaitMetric(name string, least float64) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.metric(name) >= least }, patience, poll, name)
}

// awaitQuiet waits until no sweep is under way. The first may come twice.
func (p *follower) awaitQuiet() {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.metric("invisible_commits") == 0 }, patience, poll)
	now := time.Now()
	require.Eventually(p.t, func() bool { since := time.Since(now); return p.metric("lag_seconds") < since.Seconds() }, patience, poll)
}
