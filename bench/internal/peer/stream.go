package peer

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/rig"
)

// StreamCommits reads PostgreSQL's replication stream, and does nothing but
// yield the time at which each commit arrives.
func StreamCommits(r *rig.Rig, url, publication string) <-chan time.Time {
	// It never answers the server, which must not mind.
	conn, err := pgconn.Connect(r.Context(), url+"&replication=database&wal_sender_timeout=0")
	require.NoError(r, err)
	r.Cleanup(func() { _ = conn.Close(context.Background()) })
	slot := strings.ToLower("bare_" + rand.Text())
	_, err = pglogrepl.CreateReplicationSlot(r.Context(), conn, slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "NOEXPORT_SNAPSHOT"})
	require.NoError(r, err)
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"}}
	require.NoError(r, pglogrepl.StartReplication(r.Context(), conn, slot, 0, options))

	commits := make(chan time.Time, 1)
	r.Go(func(ctx context.Context) {
		for message, err := conn.ReceiveMessage(ctx); err == nil; message, err = conn.ReceiveMessage(ctx) {
			if isCommit(message) {
				select {
				case commits <- time.Now():
				case <-ctx.Done():
				}
			}
		}
	})
	return commits
}

func isCommit(message pgproto3.BackendMessage) bool {
	data, ok := message.(*pgproto3.CopyData)
	if !ok || data.Data[0] != pglogrepl.XLogDataByteID {
		return false
	}
	record, err := pglogrepl.ParseXLogData(data.Data[1:])
	return err == nil && pglogrepl.MessageType(record.WALData[0]) == pglogrepl.MessageTypeCommit
}
