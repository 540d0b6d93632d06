// Package writes carries out invalidations: first the cache's tiers, then this
// process's memory, then the cluster. It keeps what is left of each, for each key
// and tier, and retries just that.
package writes

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/confirm"
)

const (
	// maxBatch is few enough keys for one attempt to finish in time.
	maxBatch       = 10_000
	attemptTimeout = 2900 * time.Millisecond
	// A tier that hangs must leave time to tell the cluster.
	tierTimeout = attemptTimeout / 2
)

// never is the deadline of an attempt with prefixes, whose scan has a limit of its own.
func never() time.Time { return time.Now().Add(clock.Forever) }

// Cluster is the way to the other clients.
type Cluster interface {
	// Reachable reports whether Invalidate could succeed now.
	Reachable() bool
	// Invalidate returns nil once it is confirmed, by the deadline. Beside an error,
	// dropped says that clients have dropped their copies, and only a tier of theirs failed.
	// A caller that has heard that before passes it back as droppedBefore.
	Invalidate(ctx context.Context, deadline time.Time, batch Batch, droppedBefore bool) (dropped bool, err error)
}

// NoCluster is the Cluster of a standalone client, which has nobody to tell.
type NoCluster struct{}

func (NoCluster) Reachable() bool { return true }

func (NoCluster) Invalidate(context.Context, time.Time, Batch, bool) (bool, error) { return false, nil }

// Writer makes one client's invalidations. It is safe for concurrent use.
type Writer struct {
	cluster Cluster
	discard func(keys, prefixes []string) // from this process's memory
	bytes   atomic.Int64
	repeats *repeats
	// uncached is the ledger of the keys that no cache of this client serves.
	uncached *Ledger

	mu     sync.Mutex
	open   []*Ledger        // replaced at each change, never changed in place
	owing  map[*Ledger]bool // those with something to retry, open or not, and whether that has begun
	wakeUp chan struct{}
}

// New returns a writer, which retries nothing until it is Run.
func New(cluster Cluster, discard func(keys, prefixes []string)) *Writer {
	w := &Writer{cluster: cluster, discard: discard, repeats: newRepeats(), owing: map[*Ledger]bool{}, wakeUp: make(chan struct{}, 1)}
	w.uncached = w.NewLedger(Target{})
	return w
}

// Open adds a cache, whose prefix must overlap no other's.
func (w *Writer) Open(ledger *Ledger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ledger.earlier.Store(new(slices.DeleteFunc(slices.Collect(maps.Keys(w.owing)), func(old *Ledger) bool {
		return Batch{Prefixes: []string{old.target.Prefix}}.within(ledger.target.Prefix).empty()
	})))
	w.open = append(slices.Clone(w.open), ledger)
}

// Close removes a cache. What is owed to its tiers is still retried. Its private
// ones hear of no write from now on, so they are cleared for any cache that takes them over.
func (w *Writer) Close(ledger *Ledger) {
	if !slices.Contains(w.ledgers(), ledger) {
		return
	}
	w.clearPrivate(ledger)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = slices.DeleteFunc(slices.Clone(w.open), func(l *Ledger) bool { return l == ledger })
}

func (w *Writer) ledgers() []*Ledger {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open
}

// ClearPrivate clears the tiers inside this process, which may have missed deletes.
func (w *Writer) ClearPrivate() {
	for _, ledger := range w.ledgers() {
		w.clearPrivate(ledger)
	}
}

func (w *Writer) clearPrivate(ledger *Ledger) {
	if private := ledger.target.private(); private != 0 {
		all := Batch{Prefixes: []string{ledger.target.Prefix}}
		w.record([]share{{ledger, ledger.itemsOf(all, remainder{tiers: private, local: true})}})
		w.discard(nil, all.Prefixes)
	}
}

// AnnounceRows tells filters of keys that are about to be written, in case this
// process dies before it can invalidate them. A failure is left to that
// invalidation. via is as for Invalidate.
func (w *Writer) AnnounceRows(ctx context.Context, keys []string, via *Ledger) {
	ctx, cancel := context.WithTimeoutCause(ctx, tierTimeout, confirm.ErrTooSlow)
	defer cancel()
	for _, ledger := range w.ledgersWith(via) {
		own := Batch{Keys: keys}.within(ledger.target.Prefix)
		for _, tier := range ledger.target.Tiers {
			if tier.Filter && !own.empty() {
				_, _ = tier.Delete(ctx, own.Keys)
			}
		}
	}
}
