// Package writes carries out invalidations: first the cache's tiers, then this
// process's memory, then the cluster. It keeps what is left of each, for each key
// and tier, and retries just that.
package writes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/confirm"
)

const (
	// maxBatch is few enough keys for one attempt to finish in time.
	maxBatch       = 10_000
	attemptTimeout = 2900 * time.Millisecond
	// A tier that hangs must leave time to tell the cluster.
	tierTimeout = attemptTimeout / 2
)

// Cluster is the way to the other clients.
type Cluster interface {
	// Reachable reports whether Invalidate could succeed now.
	Reachable() bool
	// Invalidate returns nil once it is confirmed. Beside an error, dropped says
	// that clients have dropped their copies, and only a tier of theirs failed.
	// A caller that has heard that before passes it back as droppedBefore.
	Invalidate(ctx context.Context, batch Batch, droppedBefore bool) (dropped bool, err error)
}

// NoCluster is the Cluster of a standalone client, which has nobody to tell.
type NoCluster struct{}

func (NoCluster) Reachable() bool { return true }

func (NoCluster) Invalidate(context.Context, Batch, bool) (bool, error) { return false, nil }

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

// share is the part of an invalidation that concerns one cache.
type share struct {
	ledger *Ledger
	items  []*item
}

// Invalidate makes one attempt, and leaves what fails to the retries. via is the
// ledger of the cache that was called, if any, which may have been closed.
func (w *Writer) Invalidate(ctx context.Context, keys []string, via *Ledger) (err error) {
	ledgers := w.ledgers()
	if via != nil && !slices.Contains(ledgers, via) {
		ledgers = append(slices.Clone(ledgers), via)
	}
	for keys := range slices.Chunk(keys, maxBatch) {
		shares := w.divide(keys, ledgers)
		if err == nil {
			err = w.attempt(ctx, shares)
		} else { // one timeout is enough for a call
			w.record(shares)
			w.discard(keys, nil)
		}
		for _, s := range shares {
			err = errors.Join(err, w.repeats.add(ctx, s.ledger, batchOf(s.items)))
		}
	}
	return err
}

func (w *Writer) divide(keys []string, ledgers []*Ledger) (shares []share) {
	rest := slices.Clone(keys)
	for _, ledger := range ledgers {
		if own := (Batch{Keys: keys}).within(ledger.target.Prefix); !own.empty() {
			shares = append(shares, wholeShare(ledger, own))
			rest = slices.DeleteFunc(rest, func(key string) bool { return strings.HasPrefix(key, ledger.target.Prefix) })
		}
	}
	if len(rest) > 0 {
		shares = append(shares, wholeShare(w.uncached, Batch{Keys: rest}))
	}
	return shares
}

func wholeShare(ledger *Ledger, batch Batch) share {
	return share{ledger, ledger.itemsOf(batch, remainder{tiers: ledger.target.allTiers(), cluster: theirCopies})}
}

func (w *Writer) attempt(ctx context.Context, shares []share) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, attemptTimeout, confirm.ErrTooSlow)
	defer cancel()
	tierCtx, cancelTiers := context.WithTimeoutCause(ctx, tierTimeout, confirm.ErrTooSlow)
	defer cancelTiers()
	var items []*item
	for _, s := range shares {
		err = errors.Join(err, s.ledger.target.deleteFromTiers(tierCtx, s.items))
		items = append(items, s.items...)
	}
	// Reads must distrust a tier that failed before they miss in memory.
	w.record(tiersOnly(shares))
	w.discardItems(items)
	if clusterErr := w.tellCluster(ctx, items); clusterErr != nil {
		w.record(shares)
		return errors.Join(err, clusterErr)
	}
	return err
}

func (w *Writer) discardItems(items []*item) {
	batch := batchOf(items)
	w.discard(batch.Keys, batch.Prefixes)
}

// tiersOnly returns what the shares still owe to tiers.
func tiersOnly(shares []share) (owed []share) {
	for _, s := range shares {
		var items []*item
		for _, it := range s.items {
			if it.tiers != 0 {
				left := *it
				left.cluster, items = nothing, append(items, &left)
			}
		}
		if len(items) > 0 {
			owed = append(owed, share{s.ledger, items})
		}
	}
	return owed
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

// AnnounceRows tells a cache's filters of keys that are about to be written, in
// case this process dies before it can invalidate them. A failure is left to
// that invalidation.
func (l *Ledger) AnnounceRows(ctx context.Context, keys []string) {
	ctx, cancel := context.WithTimeoutCause(ctx, tierTimeout, confirm.ErrTooSlow)
	defer cancel()
	for _, tier := range l.target.Tiers {
		if tier.Filter {
			_, _ = tier.Delete(ctx, keys)
		}
	}
}
