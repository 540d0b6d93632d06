package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

const minVersion = 15

// Problem is a reason why changes would be missed.
type Problem struct {
	What string
	SQL  string // that mends it, if any can
	step step
}

// step orders the SQL so that the database refuses no write in between. It refuses
// those to a published table that has no replica identity, or whose column list lacks a part of that.
type step int

const (
	onServer step = iota
	onEntry
	onTable
	onPublication
)

// Problems is an error whose text, after its first line, is a script for psql.
type Problems []Problem

func (all Problems) Error() string {
	var text strings.Builder
	text.WriteString("the database cannot be followed as it is:")
	for _, p := range all {
		text.WriteString("\n\n-- " + strings.NewReplacer("\n", " ", "\r", " ").Replace(p.What))
		if p.SQL != "" {
			text.WriteString("\n" + p.SQL)
		}
	}
	return text.String()
}

func (all *Problems) add(step step, sql, format string, args ...any) {
	if p := (Problem{fmt.Sprintf(format, args...), sql, step}); !slices.Contains(*all, p) {
		*all = append(*all, p)
	}
}

// check finds all problems at once.
func (s *Source) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn.PgConn())
	problems, err := s.checkServer(ctx, conn)
	if err != nil {
		return err
	}
	catalog, err := readCatalog(ctx, conn, s.Publication, s.Maps)
	if problems = append(problems, catalog.problems()...); err != nil || len(problems) == 0 {
		return err
	}
	return problems
}

func (s *Source) checkServer(ctx context.Context, conn *pgx.Conn) (problems Problems, err error) {
	var level, role string
	var version, slots, maxSlots, senders, maxSenders int
	err = conn.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int / 10000, current_setting('wal_level'), quote_ident(session_user),
			(SELECT count(*) FROM pg_replication_slots), current_setting('max_replication_slots')::int,
			(SELECT count(*) FROM pg_stat_replication), current_setting('max_wal_senders')::int`,
	).Scan(&version, &level, &role, &slots, &maxSlots, &senders, &maxSenders)
	if err != nil {
		return nil, err
	}
	if version < minVersion {
		return nil, fmt.Errorf("the server is PostgreSQL %d, and a follower needs %d or later", version, minVersion)
	}
	const restart = " Restart the server after this."
	if level != "logical" {
		problems.add(onServer, "ALTER SYSTEM SET wal_level = logical;", "wal_level is %s, and must be logical."+restart, level)
	}
	if slots >= maxSlots {
		problems.add(onServer, fmt.Sprintf("ALTER SYSTEM SET max_replication_slots = %d;", slots+10), "No replication slot is free."+restart)
	}
	if senders >= maxSenders {
		problems.add(onServer, fmt.Sprintf("ALTER SYSTEM SET max_wal_senders = %d;", senders+10), "No WAL sender is free."+restart)
		return problems, nil
	}
	// Hosted servers grant replication in ways of their own, so only a try can tell.
	switch stream, err := s.connectForStream(ctx, s.Timeout); {
	case hasCode(err, insufficientPrivilege):
		problems.add(onServer, "ALTER ROLE "+role+" REPLICATION;", "The role %s may not replicate.", role)
	case err != nil:
		return nil, err
	default:
		hangUp(stream)
	}
	return problems, nil
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// quote spells a name as a map needs it.
func quote(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return pgx.Identifier{name}.Sanitize()
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
