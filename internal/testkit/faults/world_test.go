//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"net/rpc"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/history"
)

// world is one scenario's cluster and clients.
type world struct {
	*cluster
	workers []*worker
	faults  []history.Fault
	// strictInStalls keeps the short form from taking a client's stalls for faults.
	strictInStalls bool
}

// worker is the suite's end of a Worker.
type worker struct {
	*host
	*process
	name string
	rpc  *rpc.Client
}

// newWorld returns once every client has a lease, and all steady keys are hot.
func newWorld(t *testing.T, traffic Traffic) *world {
	w := &world{cluster: newCluster(t)}
	store := filepath.Join(t.TempDir(), "store")
	for i := range clients {
		w.addWorker(workerConfig{
			Name: fmt.Sprint("client", i+1), Index: i, Seed: w.nodes[i%founders].address(),
			Store: store, Epoch: epoch, Traffic: traffic,
		})
	}
	w.awaitClients("has the steady keys", func(s Status) bool { return s.Warm })
	w.settle(w.nodes...)
	return w
}

func (w *world) addWorker(config workerConfig) {
	encoded, err := json.Marshal(config)
	require.NoError(w.t, err)
	h := w.addHost()
	cmd := h.command(os.Args[0])
	cmd.Env = append(os.Environ(), workerVariable+"="+string(encoded))
	cmd.Stderr = openLog(w.t, config.Name)
	requests, err := cmd.StdinPipe()
	require.NoError(w.t, err)
	replies, err := cmd.StdoutPipe()
	require.NoError(w.t, err)
	w.workers = append(w.workers, &worker{h, start(w.t, cmd), config.Name, rpc.NewClient(pipes{replies, requests})})
}

func call[Reply any](t *testing.T, to *worker, method string, request any) (reply Reply) {
	t.Helper()
	select {
	case done := <-to.rpc.Go("Worker."+method, request, &reply, nil).Done:
		require.NoError(t, done.Error, "%s: %s", to.name, method)
	case <-time.After(patience):
		require.FailNow(t, "no answer", "%s: %s", to.name, method)
	}
	return reply
}

func (w *world) status(of *worker) Status { return call[Status](w.t, of, "Status", struct{}{}) }

func (w *world) awaitClients(what string, holds func(Status) bool) {
	w.t.Helper()
	await(w.t, "every client "+what, func(context.Context) bool {
		return !slices.ContainsFunc(w.workers, func(one *worker) bool { return !holds(w.status(one)) })
	})
}

// settle waits until the nodes are the whole cluster, and every client has a
// lease from them and owes no invalidation.
func (w *world) settle(nodes ...*node) {
	w.t.Helper()
	w.awaitMembers(nodes...)
	w.awaitClients("has a lease", func(s Status) bool { return s.Leased && s.Links == len(nodes) && s.Unconfirmed == 0 })
}

// disturb runs a fault, which must end with its repair, if it has one. It then waits for the
// leases, and for some traffic under the strict form.
func (w *world) disturb(fault func()) {
	w.t.Helper()
	time.Sleep(byForm(time.Second, 2*time.Second))
	start := now()
	fault()
	repaired := now()
	w.settle(w.running()...)
	w.t.Logf("leases returned %v after the repair", round(now().Sub(repaired)))
	// The short form asserts no timings, so there a fault lasts until the leases are back.
	end := byForm(now(), repaired)
	w.faults = append(w.faults, history.Fault{Start: start, End: end})
	time.Sleep(max(0, end.Add(history.Grace).Sub(now())) + time.Second)
}

// timeDetection causes a fault, has one client heat new keys of a node, and
// measures how long it takes until they are hot on all clients.
func (w *world) timeDetection(owner *node, bound time.Duration, fault func()) {
	keys := w.keysOf(owner, fmt.Sprint(newPrefix, owner.name, ":"), 10)
	start := now()
	fault()
	call[struct{}](w.t, w.workers[0], "Heat", keys)
	for _, one := range w.workers {
		await(w.t, one.name+" has the new keys", func(context.Context) bool { return call[bool](w.t, one, "AreHot", keys) })
	}
	took := now().Sub(start)
	w.t.Logf("new keys of %s were hot everywhere after %v", owner.name, round(took))
	if !testing.Short() {
		require.Less(w.t, took, bound)
	}
}

func round(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
