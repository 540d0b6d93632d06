//go:build linux

package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
)

// outage is how long a fault lasts: well past the failure detector, the holds and the weak form's grace.
func outage() time.Duration { return byForm(9*time.Second, 15*time.Second) }

func scenario(t *testing.T) *world {
	requireEnabled(t)
	t.Parallel()
	return newWorld(t, lightTraffic)
}

func TestNoFaults(t *testing.T) {
	requireEnabled(t)
	w := newWorld(t, heavyTraffic)
	reads, invalidations := byForm[uint64](1_000_000, 10_000_000), byForm[uint64](10_000, 100_000)
	for step := uint64(1); step <= 10; step++ { // so that each wait is for a tenth
		w.awaitClients("has done its part", func(s Status) bool {
			return (s.Hits+s.Misses)*clients >= reads*step/10 && s.Invalidations*clients >= invalidations*step/10
		})
	}
	v := w.finish().requirePromises()
	require.Greater(t, v.hotShare(), 0.5)
	require.Positive(t, v.flickers, "no key heated and cooled")
	if !testing.Short() {
		require.Zero(t, v.Unconfirmed)
	}
}

func TestTheCheckerCatchesAForgetfulWriter(t *testing.T) {
	requireEnabled(t)
	t.Parallel()
	traffic := lightTraffic
	traffic.Forgetful = true
	w := newWorld(t, traffic)
	w.disturb(func() {})
	v := w.finish()
	require.NotEmpty(t, v.Stale)
	t.Logf("as it should, the checker says: %v", v.Stale[0])
}

// Every node owns some keys of each kind, so each is the owner in its turn.
func TestKillTheOwner(t *testing.T) {
	w := scenario(t)
	for _, n := range w.nodes[:byForm(1, founders)] {
		w.disturb(func() {
			w.timeDetection(n, 5*time.Second, func() { w.stop(syscall.SIGKILL, n) })
			w.serve(n)
		})
	}
	w.finish().requirePromises()
}

func TestOneNodeDown(t *testing.T) {
	w := scenario(t)
	w.outlast(w.nodes[1])
}

func TestAllNodesDown(t *testing.T) {
	w := scenario(t)
	w.outlast(w.nodes...)
}

// outlast keeps nodes down for long enough to measure the load on the origin.
func (w *world) outlast(nodes ...*node) {
	var from, until time.Time
	w.disturb(func() {
		from = now()
		w.stop(syscall.SIGKILL, nodes...)
		time.Sleep(outage() + lease.Term)
		until = now()
		w.serve(nodes...)
	})
	w.finish().requirePromises().requireReloads(from, until)
}

func TestPauseANode(t *testing.T) {
	w := scenario(t)
	w.disturb(w.nodes[0].pause)
	w.finish().requirePromises()
}

func TestPauseAClient(t *testing.T) {
	w := scenario(t)
	w.disturb(w.workers[0].pause)
	w.finish().requirePromises()
}

// pause stops a process twice: too briefly for it to be given up, and then for a whole outage.
func (p *process) pause() {
	freeze := func(length time.Duration) {
		p.signal(syscall.SIGSTOP)
		time.Sleep(length)
		p.signal(syscall.SIGCONT)
	}
	freeze(1500 * time.Millisecond)
	time.Sleep(2 * time.Second)
	freeze(outage())
}

func TestPartition(t *testing.T) {
	w := scenario(t)
	w.disturb(func() {
		w.split(w.nodes[0].host, w.workers[0].host, w.workers[1].host)
		over := time.After(outage())
		w.awaitMembers(w.nodes[:1]...)
		w.awaitMembers(w.nodes[1:]...)
		<-over
		w.heal()
	})
	w.finish().requirePromises()
}

func TestCutOffAClient(t *testing.T) {
	w := scenario(t)
	w.disturb(func() {
		w.split(w.workers[0].host)
		w.workers[1].ignore(w.nodes[0].host) // this one loses a single node, one way
		time.Sleep(outage())
		w.heal()
	})
	w.finish().requirePromises()
}

func TestPacketLoss(t *testing.T) {
	w := scenario(t)
	w.disturb(func() {
		w.lose(10)
		time.Sleep(byForm(outage(), 2*outage()))
		w.heal()
	})
	w.finish().requirePromises()
}

func TestRollingRestart(t *testing.T) {
	w := scenario(t)
	w.disturb(func() {
		for _, n := range w.nodes {
			w.settle(w.nodes...)
			w.timeDetection(n, time.Second, func() { n.signal(syscall.SIGTERM) })
			w.awaitExit(n)
			w.awaitMembers(w.running()...)
			w.serve(n)
		}
	})
	require.Zero(t, w.finish().requirePromises().Unconfirmed, "invalidations failed")
}

func TestGrowAndShrink(t *testing.T) {
	w := scenario(t)
	added := []*node{w.addNode(), w.addNode()}
	w.disturb(func() { w.serve(added...) })
	w.disturb(func() {
		w.stop(syscall.SIGTERM, added...)
		w.forget(added...)
	})
	require.Zero(t, w.finish().requirePromises().Unconfirmed, "invalidations failed")
}

func TestRestartEverything(t *testing.T) {
	w := scenario(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w.disturb(func() {
			w.stop(signal, w.nodes...)
			w.serve(w.nodes...)
		})
	}
	w.finish().requirePromises()
}
