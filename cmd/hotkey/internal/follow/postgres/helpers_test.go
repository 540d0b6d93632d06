package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
	"github.com/hotkey/hotkey/internal/testkit/pgtest"
)

const (
	patience, poll = time.Minute, 5 * time.Millisecond

	products = "CREATE TABLE products (id int PRIMARY KEY, category int, name text); INSERT INTO products VALUES (1, 7, 'teapot');"
	byID     = "products=product:{id}"
	// fences is a table whose rows mark places in the stream.
	fences  = "CREATE TABLE fences (id int PRIMARY KEY);"
	publish = "CREATE PUBLICATION hotkey FOR TABLE fences, products;"
)

func startServer(t *testing.T, settings ...string) *pgtest.Server {
	t.Parallel()
	return pgtest.Start(t, append(settings, "autovacuum = off")...) // its transactions would put off sweeps
}

func configFor(t *testing.T, url string, maps ...string) Config {
	config := Config{URL: url, Publication: "hotkey", Timeout: patience, lookPeriod: 25 * time.Millisecond, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	for _, text := range maps {
		m, err := follow.ParseMap(text)
		require.NoError(t, err)
		config.Maps = append(config.Maps, m)
	}
	return config
}

// recorder is the sink of a running source. It spells a prefix with a * after it.
type recorder struct {
	*Source
	t     *testing.T
	db    *pgtest.Database
	fence int
	stuck sync.RWMutex // lock it to hold up the watcher

	mu      sync.Mutex
	names   []string
	reached time.Time
}

func record(t *testing.T, db *pgtest.Database, config Config) *recorder {
	t.Helper()
	config.Maps = append(config.Maps, configFor(t, "", "fences=fence:{id}").Maps...)
	source, err := Open(t.Context(), config)
	require.NoError(t, err)
	r := &recorder{Source: source, t: t, db: db}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx, r) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return r
}

// following returns a recorder whose first sweep is past.
func following(t *testing.T, db *pgtest.Database, maps ...string) *recorder {
	t.Helper()
	return record(t, db, configFor(t, db.URL, maps...)).settle()
}

func (r *recorder) Apply(changes *follow.Changes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	batch := changes.Batch()
	r.names = append(r.names, batch.Keys...)
	for _, prefix := range slices.Concat(batch.Prefixes, batch.WithRows) {
		r.names = append(r.names, prefix+"*")
	}
}

func (r *recorder) Reached(t time.Time) {
	r.stuck.RLock()
	defer r.stuck.RUnlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reached = t
}

func (r *recorder) has(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.names, name)
}

func (r *recorder) await(name string) {
	r.t.Helper()
	eventually(r.t, name, func() bool { return r.has(name) })
}

// settle waits until the source has caught up, and forgets what it found.
func (r *recorder) settle() *recorder {
	r.t.Helper()
	r.catchUp()
	r.after()
	return r
}

func (r *recorder) catchUp() {
	r.t.Helper()
	now := time.Now()
	eventually(r.t, "the source to catch up", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.reached.After(now)
	})
}

// after runs some SQL, and returns all that was found since the last call. Its own commit waits for no standby.
func (r *recorder) after(sql ...string) []string {
	r.t.Helper()
	r.fence++
	r.db.Exec(append(sql, fmt.Sprintf("SET LOCAL synchronous_commit = local; INSERT INTO fences VALUES (%d)", r.fence))...)
	r.await(fmt.Sprint("fence:", r.fence))
	return r.take()
}

func (r *recorder) take() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names, r.names = r.names, nil
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "fence:") })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, poll, what)
}

func until(t *testing.T, db *pgtest.Database, condition string) {
	t.Helper()
	eventually(t, condition, func() bool { return db.Is(condition) })
}

// begin leaves a transaction open, until the function is called that commits it.
func begin(t *testing.T, db *pgtest.Database, sql string) (commit func()) {
	conn := db.Connect()
	_, err := conn.Exec(t.Context(), "BEGIN; "+sql)
	require.NoError(t, err)
	return func() {
		_, err := conn.Exec(t.Context(), "COMMIT")
		require.NoError(t, err)
	}
}
