package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// server is the state of the server's WAL at one time.
type server struct {
	at         time.Time
	flushed    uint64 // the end of the WAL that can be streamed
	retained   int64  // bytes that the slot holds
	maxWALSize int64
	// standby says that the server would take the follower for a synchronous standby,
	// and its word for proof that a commit is safe.
	standby bool
}

func readServer(ctx context.Context, conn *pgx.Conn, slot string) (server, error) {
	s, standbys := server{at: time.Now()}, ""
	err := conn.QueryRow(ctx, `
		SELECT pg_current_wal_flush_lsn() - '0/0',
			coalesce((SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = $1), 0),
			pg_size_bytes(current_setting('max_wal_size')),
			lower(current_setting('synchronous_standby_names'))`, slot).Scan(&s.flushed, &s.retained, &s.maxWALSize, &standbys)
	s.standby = strings.Contains(standbys, "*") || strings.Contains(standbys, applicationName)
	return s, err
}
