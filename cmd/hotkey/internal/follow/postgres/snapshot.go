package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// snapshot says which transactions had ended when it was taken. The stream gives
// only the low 32 bits of an id, so ids are compared on a circle, as the server does.
type snapshot struct {
	xmax    uint32 // this one and all later ones had not ended, and are not listed
	running []uint32
}

func (s snapshot) hides(xid uint32) bool {
	return int32(xid-s.xmax) >= 0 || slices.Contains(s.running, xid)
}

// parseSnapshot reads xmin:xmax:xid,xid,...
func parseSnapshot(text string) (snapshot, error) {
	var xids []uint32
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		xid, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return snapshot{}, fmt.Errorf("read a snapshot: %w", err)
		}
		xids = append(xids, uint32(xid))
	}
	if len(xids) < 2 {
		return snapshot{}, fmt.Errorf("%q is not a snapshot", text)
	}
	return snapshot{xmax: xids[1], running: xids[2:]}, nil
}

// snapshots returns a function that takes a new snapshot at each call.
func snapshots(conn *pgx.Conn, timeout time.Duration) func(context.Context) (snapshot, error) {
	return func(ctx context.Context) (snapshot, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var text string
		if err := conn.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&text); err != nil {
			return snapshot{}, fmt.Errorf("take a snapshot: %w", err)
		}
		return parseSnapshot(text)
	}
}

// openWriters returns the transactions of this database that have written, and are not visible yet.
// A snapshot would not do, as it leaves out the newest.
func openWriters(ctx context.Context, conn *pgx.Conn) ([]uint32, error) {
	rows, _ := conn.Query(ctx, `
		SELECT backend_xid FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND datname = current_database()
		UNION ALL SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()`)
	return pgx.CollectRows(rows, pgx.RowTo[uint32])
}
