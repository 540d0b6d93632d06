// Package pgtest runs real PostgreSQL servers inside a test or benchmark, on free
// loopback ports. Without PostgreSQL it skips the test, or fails it if CI is set.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

const (
	readyTimeout = 2 * time.Minute
	// The superuser needs no password, and all other roles do.
	access = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	// A test may override these with ALTER SYSTEM.
	defaults = `
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
fsync = off
wal_level = logical
max_wal_senders = 30
max_replication_slots = 30
`
)

// Server is one PostgreSQL server, which ends with the test. Start and stop it
// from the test's own goroutine.
type Server struct {
	t       testing.TB
	bin     string
	dir     string
	address string
	process *os.Process // nil while stopped
	exited  chan struct{}
}

// Start starts a server. The settings are lines of postgresql.conf, such as "wal_level = replica".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	// Debian keeps the server's programs off the PATH.
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb := "initdb"
	if len(installed) > 0 {
		initdb = slices.Max(installed)
	}
	s := &Server{t: t, bin: filepath.Dir(testtool.Find(t, initdb)), address: freeport.Address(t)}

	// The server may run as another user, who cannot enter a test's own directory.
	var err error
	s.dir, err = os.MkdirTemp("", "pgtest-") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	require.NoError(t, handOver(s.dir))
	s.Tool("initdb", "--username", "postgres", "--encoding", "UTF8", "--locale", "C", "--no-sync", "--wal-segsize", "1")

	conf := defaults
	for _, setting := range settings {
		conf += setting + "\n"
	}
	s.WriteFile("postgresql.conf", []byte(conf))
	s.WriteFile("pg_hba.conf", []byte(access))
	t.Cleanup(s.Crash)
	s.Restart()
	return s
}

// Addr returns the server's HOST:PORT.
func (s *Server) Addr() string { return s.address }

// URL returns the superuser's way to a database.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", s.address, database)
}

// Tool runs one of the server's programs, such as pg_resetwal, on its data.
func (s *Server) Tool(name string, args ...string) {
	s.t.Helper()
	output, err := s.command(name, args...).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", name, output)
}

// WriteFile writes a file among the server's data.
func (s *Server) WriteFile(name string, content []byte) {
	s.t.Helper()
	path := filepath.Join(s.dir, "data", name)
	require.NoError(s.t, os.WriteFile(path, content, 0o600))
	require.NoError(s.t, handOver(path))
}

// Stop shuts the server down cleanly, and disconnects its clients.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash ends the server at once, so that it has to recover.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal)
		<-s.exited
		s.process = nil
	}
}

// Restart starts a stopped server at the same address, and waits until it takes connections.
func (s *Server) Restart() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	defer log.Close()
	_, port, _ := net.SplitHostPort(s.address)
	cmd := s.command("postgres", "-p", port)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(s.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	s.process, s.exited = cmd.Process, exited

	ctx, cancel := context.WithTimeout(s.t.Context(), readyTimeout)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.URL("postgres"))
		if err == nil {
			_ = conn.Close(ctx)
			return
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		output, _ := os.ReadFile(log.Name())
		s.t.Fatalf("pgtest: the server did not start: %v\n%s", err, output)
	}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, serverProcess()
	return cmd
}
