//go:build unix

package main

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFollowLosesNothingWhenItIsKilled(t *testing.T) {
	f := newFollowed(t, 1, true)
	p := f.follow()
	f.buildFilter(p, "product:1", "unmapped:1", "list:7:")
	f.sees("product:1", "teapot", "product:3", noProduct, "list:7:", "teapot,cup", "unmapped:1", "teapot")
	p.kill()
	f.until("NOT EXISTS (TABLE pg_replication_slots)")
	f.db.Exec("UPDATE products SET name = 'kettle' WHERE id = 1", "INSERT INTO products VALUES (3, 7, 'spoon')")
	f.sees("product:1", "teapot", "product:3", noProduct)

	f.follow()
	f.sees("product:1", "kettle", "product:3", "spoon", "list:7:", "kettle,cup,spoon", "unmapped:1", "teapot")
}

func TestFollowGoesOnWithOneOfTwoFollowersFrozen(t *testing.T) {
	f := newFollowed(t, 1, false, "wal_sender_timeout = 0")
	frozen, other := f.follow("--postgres-timeout", "3s"), f.follow()
	f.sees("product:1", "teapot")
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))
	f.db.Exec("UPDATE products SET name = 'kettle'")
	f.sees("product:1", "kettle")
	f.until("count(*) = 1 FROM pg_replication_slots")

	other.kill()
	f.db.Exec("UPDATE products SET name = 'urn'")
	require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
	f.sees("product:1", "urn")
}

func TestFollowLosesNothingWhenTheDatabaseRestarts(t *testing.T) {
	f := newFollowed(t, 1, true)
	p := f.follow()
	old := "teapot"
	for name, stop := range map[string]func(){"stopped": f.postgres.Stop, "crashed": f.postgres.Crash} {
		f.sees("product:1", old)
		stop()
		p.awaitReady(false)
		// The follower is kept away, so that the write falls in the gap.
		require.NoError(t, p.Process.Signal(syscall.SIGSTOP))
		f.postgres.Restart()
		f.db.Exec("UPDATE products SET name = '" + name + "'")
		require.NoError(t, p.Process.Signal(syscall.SIGCONT))
		f.sees("product:1", name)
		p.awaitReady(true)
		old = name
	}
}

func TestFollowLosesNothingWhileTheClusterIsDown(t *testing.T) {
	f := newFollowed(t, 3, true)
	p := f.follow()
	p.awaitQuiet() // a late sweep would take the old values out of Redis
	f.sees("product:1", "teapot", "list:7:", "teapot,cup", "list:139:", "", "unmapped:1", "teapot")
	for i := range 3 {
		f.cluster.Kill(i)
	}
	f.db.Exec("UPDATE products SET name = 'kettle' WHERE id = 1")
	// These are more lists than are remembered one by one.
	f.db.Exec("INSERT INTO products SELECT n, n, 'new' FROM generate_series(100, 119) n")
	p.awaitMetric("prefixes_total", 23)
	f.db.Exec("INSERT INTO products SELECT n, n, 'new' FROM generate_series(120, 139) n")
	p.awaitMetric("prefixes_total", 43)
	p.awaitMetric("lag_seconds", 2)
	require.Equal(t, "teapot", f.read("product:1"))

	var written string
	require.NoError(t, f.db.Pool.QueryRow(t.Context(), "SELECT pg_current_wal_flush_lsn()::text").Scan(&written))
	f.until("confirmed_flush_lsn >= '" + written + "' FROM pg_replication_slots")

	for i := range 3 {
		f.cluster.Restart(i)
	}
	f.sees("product:1", "kettle", "list:7:", "kettle,cup", "list:139:", "new", "unmapped:1", "teapot")
	p.log.await(t, "all invalidations are confirmed")
	p.awaitReady(true)
}

func TestFollowLosesNothingWhenAStandbyStallsACommit(t *testing.T) {
	f := newFollowed(t, 1, true, "synchronous_standby_names = absent", "synchronous_commit = local")
	p := f.follow()
	f.sees("product:1", "teapot")
	writer, committed := f.db.Connect(), make(chan error, 1)
	go func() {
		_, err := writer.Exec(t.Context(), "SET synchronous_commit = on; UPDATE products SET name = 'kettle' WHERE id = 1")
		committed <- err
	}()
	p.awaitMetric("invisible_commits", 1)
	f.db.Exec("UPDATE products SET name = 'mug' WHERE id = 2")
	f.sees("product:2", "mug", "product:1", "teapot")

	f.db.Exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") // ends the wait, and not the commit
	require.NoError(t, <-committed)
	f.sees("product:1", "kettle")
}

func TestFollowNoticesAConnectionThatIsCutInSilence(t *testing.T) {
	f := newFollowed(t, 1, false)
	// A connection is cut once the era in which it was made has ended.
	var era atomic.Int64
	listener := silentListener(t)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", f.postgres.Addr()); err == nil {
				born := era.Load()
				cut := func() bool { return era.Load() != born }
				go relayUntil(cut, near, far)
				go relayUntil(cut, far, near)
			}
		}
	}()
	p := f.follow("--postgres-timeout", "3s", "--postgres", strings.Replace(f.db.URL, f.postgres.Addr(), listener.Addr().String(), 1))
	f.sees("product:1", "teapot")
	era.Add(1)
	f.db.Exec("UPDATE products SET name = 'kettle'")
	f.sees("product:1", "kettle")
	p.awaitMetric("gaps_total", 2)
	f.until("count(*) = 1 FROM pg_replication_slots")
}

// relayUntil copies bytes. After the cut it drops them, and does not even pass on the end.
func relayUntil(cut func() bool, to, from net.Conn) {
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if cut() {
			_, _ = io.Copy(io.Discard, from)
			return
		}
		if _, _ = to.Write(buffer[:n]); err != nil {
			to.Close()
			return
		}
	}
}
