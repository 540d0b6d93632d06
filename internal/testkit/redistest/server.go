// Package redistest runs real Redis servers inside a test or benchmark, on free
// loopback ports. Without the server's program it skips the test, or fails it if CI is set.
package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

const (
	host         = "127.0.0.1"
	readyTimeout = time.Minute
)

// Server is one redis-server process. It saves nothing unless told to, and ends
// with the test. Use it from the test's own goroutine.
type Server struct {
	t       testing.TB
	program Program
	dir     string
	flags   []string
	port    string
	busPort string // of a cluster's member
	admin   *redis.Client
	process *os.Process // nil while killed
	exited  chan struct{}
}

// Start starts a server. The flags are redis-server's, such as "--maxmemory", "1mb".
func (p Program) Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	testtool.Find(t, string(p))
	s := &Server{t: t, program: p, dir: t.TempDir(), flags: flags}
	t.Cleanup(s.Kill)
	// A sentinel needs a file to keep its state in.
	must(t, os.WriteFile(filepath.Join(s.dir, "redis.conf"), nil, 0o600))
	var err error
	for range 5 { // another process may take a port before Redis does
		s.port, s.busPort = freePort(t), freePort(t)
		if err = s.launch(); err == nil {
			break
		}
	}
	must(t, err)
	return s
}

// Addr returns the server's HOST:PORT.
func (s *Server) Addr() string { return net.JoinHostPort(host, s.port) }

// Client returns a new client with go-redis's defaults, closed when the test ends.
func (s *Server) Client() *redis.Client {
	return closing(s.t, redis.NewClient(&redis.Options{Addr: s.Addr()}))
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.admin.Close()
		_ = s.process.Kill()
		<-s.exited
		s.process = nil
	}
}

// Restart starts a killed server at the same address, with the data of its last SAVE.
func (s *Server) Restart() {
	s.t.Helper()
	await(s.t, "the restart", s.launch)
}

func (s *Server) launch() error {
	flags := append([]string{"./redis.conf"}, s.flags...)
	flags = append(flags, "--bind", host, "--port", s.port, "--logfile", "redis.log", "--save", "")
	if slices.Contains(s.flags, "--cluster-enabled") {
		flags = append(flags, "--cluster-port", s.busPort)
	}
	var output strings.Builder
	cmd := exec.Command(string(s.program), flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, &output, &output, endWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	s.process, s.exited = cmd.Process, exited
	s.admin = redis.NewClient(&redis.Options{Addr: s.Addr()})
	for deadline := time.Now().Add(readyTimeout); time.Now().Before(deadline); {
		select {
		case <-exited:
			deadline = time.Time{}
		case <-time.After(5 * time.Millisecond):
			// The log says so only once this very process holds the port.
			if log := s.log(); strings.Contains(log, "Ready to accept") || strings.Contains(log, "Sentinel ID") {
				return os.Truncate(filepath.Join(s.dir, "redis.log"), 0)
			}
		}
	}
	s.Kill()
	return fmt.Errorf("%s did not start:\n%s%s", s.program, &output, s.log())
}

func (s *Server) log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "redis.log"))
	return string(log)
}

// do runs a command that must succeed.
func (s *Server) do(args ...any) *redis.Cmd {
	s.t.Helper()
	cmd := s.admin.Do(context.Background(), args...)
	must(s.t, cmd.Err())
	return cmd
}

// says fails unless a command's reply contains some text.
func (s *Server) says(text string, args ...any) error {
	reply, err := s.admin.Do(context.Background(), args...).Result()
	if err == nil && !strings.Contains(fmt.Sprint(reply), text) {
		return fmt.Errorf("%v lacks %q: %v", args, text, reply)
	}
	return err
}

func freePort(t testing.TB) string {
	_, port, _ := net.SplitHostPort(freeport.Address(t))
	return port
}

func closing[C redis.UniversalClient](t testing.TB, client C) C {
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func await(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(readyTimeout)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("redistest: waiting for %s: %v", what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("redistest: %v", err)
	}
}
