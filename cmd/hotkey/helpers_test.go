package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node/nodetest"
)

const patience, poll = time.Minute, 10 * time.Millisecond

// output can be read while a command writes to it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// await waits for a pattern, and returns its match and groups.
func (o *output) await(t *testing.T, pattern string) []string {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Regexp(t, pattern, o.String()) }, patience, poll)
	return regexp.MustCompile(pattern).FindStringSubmatch(o.String())
}

// process is a command line that runs inside the test.
type process struct {
	out, err  output
	interrupt context.CancelFunc
	wait      func() (code int)
}

func start(t *testing.T, args ...string) *process {
	ctx, cancel := context.WithCancel(t.Context())
	code := make(chan int, 1)
	p := &process{interrupt: cancel, wait: sync.OnceValue(func() int { return <-code })}
	go func() { code <- run(ctx, args, console{&p.out, &p.err}) }()
	t.Cleanup(func() { p.wait() })
	return p
}

func (p *process) stop(t *testing.T) {
	t.Helper()
	p.interrupt()
	require.Zero(t, p.wait(), &p.err)
}

// succeeds returns what a command printed as its result.
func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	p := start(t, args...)
	require.Zero(t, p.wait(), &p.err)
	return p.out.String()
}

// fails returns a command's complaint.
func fails(t *testing.T, args ...string) string {
	t.Helper()
	p := start(t, args...)
	require.NotZero(t, p.wait(), &p.out)
	require.NotContains(t, p.err.String(), "rpc error")
	return p.err.String()
}

// object is JSON as a script sees it, without the command's own types.
type object = map[string]any

func decoded[T any](t *testing.T, args ...string) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(succeeds(t, append(args, "--json")...)), &result))
	return result
}

// useCluster starts a cluster, and points every command of the test at it.
func useCluster(t *testing.T, size int, options ...nodetest.Option) *nodetest.Cluster {
	cluster := nodetest.Start(t, size, options...)
	t.Setenv("HOTKEY_NODES", strings.Join(cluster.Addrs(), ","))
	return cluster
}

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// silentListener takes connections, and does not answer.
func silentListener(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", freePort)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func silentAddress(t *testing.T) string { return silentListener(t).Addr().String() }

// forward makes a listener stand for another address, until it is closed.
func forward(listener net.Listener, address string) {
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
		if far, err := net.Dial("tcp", address); err == nil {
			go relay(near, far)
			go relay(far, near)
		}
	}
}
