package postgres

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/pgtest"
)

func TestOfSeveralHostsAllConnectionsReachThePrimary(t *testing.T) {
	primary, standby := startServer(t), pgtest.Start(t)
	standby.Stop()
	standby.WriteFile("standby.signal", nil)
	standby.Restart()
	conn, err := configFor(t, fmt.Sprintf("postgres://postgres@%s,%s/postgres", standby.Addr(), primary.Addr())).connect(t.Context())
	require.NoError(t, err)
	defer hangUp(conn.PgConn())
	require.NoError(t, checkSameServer(t.Context(), conn.PgConn(), primary.NewDatabase(t).Connect().PgConn()))

	other, err := pgconn.Connect(t.Context(), standby.URL("postgres"))
	require.NoError(t, err)
	defer hangUp(other)
	require.ErrorContains(t, checkSameServer(t.Context(), conn.PgConn(), other), "2 different servers")
}

func TestABadConnectionStringShowsNoPassword(t *testing.T) {
	for _, url := range []string{
		"postgres://me@db/shop?password=sesame&sslmode=bad", "postgres://me:sesame%zz@db/shop", "postgre://me:sesame@db/shop", "me:sesame@db/shop",
		"postgres://me:open/sesame@db/shop", "postgres://me:12/sesame@db/shop", "postgres://me:open#sesame@db/shop", "postgres://me:open@sesame@db/shop",
		"host=db password = 'open sesame",
	} {
		config, err := Config{URL: url}.parseURL()
		if err == nil { // these are what a failure to connect shows
			err = errors.New(config.User + config.Host + config.Database)
		}
		require.NotContains(t, err.Error(), "sesame", url)
	}
	_, err := Config{URL: "postgres://me@db/shop?sslmode=bad"}.parseURL()
	require.ErrorContains(t, err, "sslmode is invalid")
}

func TestTheURLCannotOverrideASettingInOtherCase(t *testing.T) {
	db := startServer(t).NewDatabase(t)
	config := configFor(t, db.URL+"&TimeZone=Asia/Tokyo&DateStyle=German&Wal_Sender_Timeout=0&options=-cbytea_output%3Descape")
	for range 10 { // settings are sent in random order
		conn, err := config.connectForStream(t.Context(), patience)
		require.NoError(t, err)
		results, err := conn.Exec(t.Context(), "SELECT concat_ws(' ', to_timestamp(0), 'hi'::bytea, current_setting('wal_sender_timeout'))").ReadAll()
		hangUp(conn)
		require.NoError(t, err)
		require.Equal(t, `1970-01-01 00:00:00+00 \x6869 1min`, string(results[0].Rows[0][0]))
	}
}
