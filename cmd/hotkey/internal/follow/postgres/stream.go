package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// stream reads one temporary slot. It waits for nothing but the server, so the
// slot moves on whatever becomes of the cluster.
type stream struct {
	Config
	conn    *pgconn.PgConn
	refusal error // why there is no conn
	slot    string
	decoder *decoder
	gate    *gate

	// opened is closed once the slot exists. All that commits from then on will arrive.
	opened chan struct{}
	// position is the place in the WAL up to which commits have been handed to the gate.
	position atomic.Uint64
}

func (s *stream) run(ctx context.Context) error {
	if s.refusal != nil {
		return s.refusal
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	close(s.opened)
	// Reading past pgconn leaves the other direction free for confirm.
	socket := s.conn.Conn()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	for {
		// The server answers each confirm, so even a quiet database is never silent.
		_ = socket.SetReadDeadline(time.Now().Add(s.Timeout))
		message, err := s.conn.Frontend().Receive()
		if err == nil {
			err = s.handle(message)
		}
		if err != nil {
			return fmt.Errorf("read the stream: %w", err)
		}
	}
}

func (s *stream) open(ctx context.Context) error {
	_, err := pglogrepl.CreateReplicationSlot(ctx, s.conn, s.slot, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"})
	if hasCode(err, lockNotAvailable) {
		return fmt.Errorf("a slot cannot be made until the transactions that are writing have ended: %w", err)
	} else if err != nil {
		return fmt.Errorf("make a slot: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	names := strings.ReplaceAll(pgx.Identifier{s.Publication}.Sanitize(), "'", "''")
	return pglogrepl.StartReplication(ctx, s.conn, s.slot, 0,
		pglogrepl.StartReplicationOptions{Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + names + "'"}})
}

func (s *stream) handle(message pgproto3.BackendMessage) error {
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return s.handleData(message.Data)
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(message)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return errors.New("the server has ended it")
	default:
		return nil
	}
}

func (s *stream) handleData(data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		s.advance(keepalive.ServerWALEnd)
		return err
	}
	record, err := pglogrepl.ParseXLogData(data[min(1, len(data)):])
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(record.WALData)
	if err != nil {
		return err
	}
	commit, ends := message.(*pglogrepl.CommitMessage)
	if !ends {
		return s.decoder.decode(message)
	}
	if xid, changes := s.decoder.commit(); !changes.Empty() {
		if err := s.gate.add(pending{xids: []uint32{xid}, changes: changes}); err != nil {
			return err
		}
	}
	s.advance(commit.TransactionEndLSN)
	return nil
}

func (s *stream) advance(to pglogrepl.LSN) { s.position.Store(max(s.position.Load(), uint64(to))) }

// confirm tells the server that the follower is alive, and needs no WAL before a position.
// One goroutine may call it beside run, once the stream has opened.
func (s *stream) confirm(ctx context.Context, position uint64) error {
	_ = s.conn.Conn().SetWriteDeadline(time.Now().Add(s.Timeout))
	return pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(position), ReplyRequested: true})
}
