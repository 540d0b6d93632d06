//go:build linux

package faults

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A slow client is no fault: the strict form binds it throughout.
func TestASlowClient(t *testing.T) {
	const pause, settling = 900 * time.Millisecond, 5 * time.Second
	aloneInFullForm(t)
	w := newWorld(t, lightTraffic)
	w.strictInStalls = true
	slow := w.workers[0]
	time.Sleep(time.Second) // so that it holds the keys
	hits := w.status(slow).Hits
	named := map[*node]time.Duration{}
	stutter := during(func() {
		for range byForm(10, 20) {
			slow.signal(syscall.SIGSTOP)
			time.Sleep(pause)
			slow.signal(syscall.SIGCONT)
			running := time.After(time.Second - pause)
			for _, n := range w.nodes {
				if link := w.link(n, slow); link.GetShortLease() != nil && link.GetHolds() > 0 {
					named[n] = link.GetShortLease().AsDuration()
				}
			}
			<-running
		}
	})
	hits = w.status(slow).Hits - hits
	w.faults = w.relinks(stutter.from, clients)
	v := w.finish().requirePromises()

	for _, n := range w.nodes {
		assert.True(t, n.calledSlow(slow.name), "the log of %s names the client", n.name)
		assert.Positive(t, named[n], "ListClients of %s names the client", n.name)
	}
	assert.Positive(t, hits, "the slow client served nothing that could have been stale")

	writes := slices.Concat(each(v.journals[1:], func(j Journal) []Call { return j.BusyWrites })...)
	early := within(period{stutter.from, stutter.from.Add(settling)}, writes)
	settled := within(period{stutter.from.Add(settling), stutter.until}, writes)
	t.Logf("Invalidate: p99 %v in the first %v; then median %v, p99 %v, of %d; short lease %v; %d hits on the slow client",
		percentile(early, 99), settling, percentile(settled, 50), percentile(settled, 99), len(settled), round(named[w.nodes[0]]), hits)
	assert.Greater(t, percentile(early, 100), pause/2, "no writer ever waited for the client")
	if !testing.Short() {
		assert.Less(t, percentile(settled, 99), 50*time.Millisecond)
		assert.Empty(t, first(failed(writes)), "unconfirmed")
	}
}

// link returns what a node says of a client, or nil if they are not linked.
func (w *world) link(n *node, of *worker) *pb.ClientInfo {
	for _, link := range w.links(n) {
		if link.GetName() == of.name {
			return link
		}
	}
	return nil
}
