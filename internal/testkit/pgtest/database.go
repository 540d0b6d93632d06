package pgtest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// Database is one database of a server. Its pool outlasts the server's restarts.
type Database struct {
	Name, URL string
	Pool      *pgxpool.Pool
	t         testing.TB
}

// NewDatabase makes a database for a test, which may be a subtest of the server's, and runs some SQL in it.
func (s *Server) NewDatabase(t testing.TB, sql ...string) *Database {
	t.Helper()
	d := &Database{Name: "test_" + strings.ToLower(rand.Text()[:8]), t: t}
	d.URL = s.URL(d.Name)
	admin, err := pgx.Connect(t.Context(), s.URL("postgres"))
	require.NoError(t, err)
	defer admin.Close(t.Context())
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+d.Name)
	require.NoError(t, err)

	config, err := pgxpool.ParseConfig(d.URL)
	require.NoError(t, err)
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	d.Pool, err = pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(d.Pool.Close)
	d.Exec(sql...)
	return d
}

// Exec runs some SQL that must succeed. Each string is one transaction.
func (d *Database) Exec(sql ...string) {
	d.t.Helper()
	for _, statements := range sql {
		_, err := d.Pool.Exec(d.t.Context(), statements)
		require.NoError(d.t, err, statements)
	}
}

// Connect returns a connection of the caller's own, which is closed when the test ends.
func (d *Database) Connect() *pgx.Conn {
	d.t.Helper()
	conn, err := pgx.Connect(d.t.Context(), d.URL)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Is reports whether an SQL condition holds. One that fails does not.
func (d *Database) Is(condition string) (holds bool) {
	return d.Pool.QueryRow(d.t.Context(), "SELECT "+condition).Scan(&holds) == nil && holds
}
