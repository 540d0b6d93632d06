//go:build linux

package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// outage is how long a fault lasts: well past the failure detector, the holds and the weak form's grace.
func outage() time.Duration { return byForm(9*time.Second, 15*time.Second) }

func scenario(t *testing.T) *world {
	inParallel(t)
	return newWorld(t, lightTraffic)
}

func TestNoFaults(t *testing.T) {
	requireEnabled(t)
	w := newWorld(t, heavyTraffic)
	reads, invalidations := byForm[uint64](1_000_000, 10_000_000), byForm[uint64](10_000, 100_000)
	for step := uint64(1); step <= 10; step++ { // so that each wait is for a tenth
		w.awaitClients("has done its part", func(s Status) bool {
			fewest := min(s.KeepHot.Hits+s.KeepHot.Misses, s.KeepAll.Hits+s.KeepAll.Misses)
			return fewest*clients >= reads*step/10 && s.Invalidations*clients >= invalidations*step/10
		})
	}
	v := w.finish().requirePromises()
	require.Greater(t, v.keepHot.hotShare(), 0.5)
	require.Positive(t, v.flickers, "no key heated and cooled")
	if !testing.Short() {
		require.Zero(t, v.unconfirmed())
	}
}

func TestTheCheckerCatchesAForgetfulWriter(t *testing.T) {
	inParallel(t)
	traffic := lightTraffic
	traffic.Forgetful = true
	w := newWorld(t, traffic)
	w.disturb(func() {})
	v := w.finish()
	for _, cache := range v.caches() {
		require.NotEmpty(t, cache.Stale, cache.name)
		t.Logf("as it should, the checker says: %v", cache.Stale[0])
	}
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

// Each node stops as soon as the last is back, so clients may miss two in a row.
func TestHastyRollingRestart(t *testing.T) {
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
	require.Zero(t, w.finish().requirePromises().unconfirmed(), "invalidations failed")
}

func TestGrowAndShrink(t *testing.T) {
	w := scenario(t)
	added := []*node{w.addNode(), w.addNode()}
	w.disturb(func() { w.serve(added...) })
	w.disturb(func() {
		w.stop(syscall.SIGTERM, added...)
		w.forget(added...)
	})
	require.Zero(t, w.finish().requirePromises().unconfirmed(), "invalidations failed")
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
