package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const applicationName = "hotkey_follow"

// Error codes of PostgreSQL.
const (
	insufficientPrivilege = "42501"
	lockNotAvailable      = "55P03"
)

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

// MayHoldPassword reports whether a connection string could have a password in it, however ill-formed it is.
func MayHoldPassword(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	at := strings.LastIndex(rest, "@")
	return at >= 0 && strings.Contains(rest[:at], ":") || strings.Contains(strings.ToLower(url), "password") || rest == "" && strings.Contains(url, "@")
}

// parseURL reads the password file and the certificates too, so they may change between connections.
func (c Config) parseURL() (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(c.URL)
	// With a raw @ or / in a password, the rest of it is taken for the host or the database, which errors name.
	misread := err == nil && (strings.Contains(config.Host, "@") || config.Password == "" && strings.Contains(config.Database, "@"))
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, file
	} else if (err != nil || misread) && MayHoldPassword(c.URL) { // pgx cannot find the password in every bad string, to hide it
		return nil, errors.New("the connection string is not valid, and is not shown as it may hold a password; " +
			"it looks like postgres://USER@HOST:PORT/DATABASE?sslmode=MODE, with other characters percent-encoded")
	} else if err != nil {
		return nil, err
	}
	config.ConnectTimeout = c.Timeout
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	// The server ignores case, so a TimeZone in the URL would vie with the follower's timezone.
	given := config.RuntimeParams
	config.RuntimeParams = map[string]string{}
	for name, value := range given {
		config.RuntimeParams[strings.ToLower(name)] = value
	}
	maps.Copy(config.RuntimeParams, map[string]string{"application_name": applicationName, "client_encoding": "UTF8"})
	return config, nil
}

// connect opens a connection for queries.
func (c Config) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := c.parseURL()
	if err != nil {
		return nil, err
	}
	delete(config.RuntimeParams, "replication")
	maps.Copy(config.RuntimeParams, map[string]string{
		"default_transaction_isolation": "read committed", "jit": "off", "plan_cache_mode": "force_generic_plan",
		"idle_session_timeout": "0", // a quiet database is no fault
	})
	return pgx.ConnectConfig(ctx, config)
}

// connectForStream opens a replication connection, whose slot waits so long for each open transaction.
func (c Config) connectForStream(ctx context.Context, slotWait time.Duration) (*pgconn.PgConn, error) {
	config, err := c.parseURL()
	if err != nil {
		return nil, err
	}
	maps.Copy(config.RuntimeParams, map[string]string{
		"replication": "database",
		// Whatever the server's settings are, it drops the slot of a follower that stops:
		"lock_timeout":         milliseconds(slotWait),  // while the slot is being made,
		"idle_session_timeout": milliseconds(c.Timeout), // before the stream begins,
		"wal_sender_timeout":   milliseconds(c.Timeout), // during it,
		"tcp_user_timeout":     milliseconds(c.Timeout), // or with an error left to read.
		// Nor do they decide how values are spelled.
		"datestyle": "ISO, YMD", "timezone": "UTC", "intervalstyle": "postgres", "bytea_output": "hex", "extra_float_digits": "1",
	})
	// Such a database takes any bytes, and to send them as UTF-8 would end the stream at each row that is not.
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if conn.ParameterStatus("server_encoding") != "SQL_ASCII" {
			return nil
		}
		return conn.Exec(ctx, "SET client_encoding = SQL_ASCII").Close()
	}
	return pgconn.ConnectConfig(ctx, &config.Config)
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// hangUp closes a connection. If a command was interrupted, it waits for pgx to cancel it on the server.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
	select {
	case <-conn.CleanupDone():
	case <-ctx.Done():
	}
}

// checkSameServer fails if connections have reached different servers, as they can around a failover.
func checkSameServer(ctx context.Context, conns ...*pgconn.PgConn) error {
	starts := map[string]bool{}
	for _, conn := range conns {
		results, err := conn.Exec(ctx, "SELECT extract(epoch FROM pg_postmaster_start_time())").ReadAll()
		if err != nil {
			return err
		}
		starts[string(results[0].Rows[0][0])] = true
	}
	if len(starts) > 1 {
		return fmt.Errorf("the address leads to %d different servers", len(starts))
	}
	return nil
}
