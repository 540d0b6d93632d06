package writes

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/signal"
)

const retryAfter = 500 * time.Millisecond

// record leaves to the retries whatever is left of some shares.
func (w *Writer) record(shares []share) {
	for _, s := range shares {
		if s.ledger.add(s.items); s.ledger.empty() {
			continue
		}
		w.mu.Lock()
		if _, known := w.owing[s.ledger]; !known {
			w.owing[s.ledger] = false
			signal.Send(w.wakeUp)
		}
		w.mu.Unlock()
	}
}

// Unconfirmed returns how many keys and prefixes wait for a retry.
func (w *Writer) Unconfirmed() (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ledger := range w.owing {
		count += int(ledger.size.Load())
	}
	return count
}

// Run makes the retries and the repeats until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { w.repeats.run(ctx, w.attempt) })
	for signal.Wait(ctx, w.wakeUp) {
		w.mu.Lock()
		for ledger, begun := range w.owing {
			if w.owing[ledger] = true; !begun { // each by itself, so that a tier that hangs holds up only its own cache
				workers.Go(func() { w.keepRetrying(ctx, ledger) })
			}
		}
		w.mu.Unlock()
	}
}

// keepRetrying takes prefixes apart from keys, which must not wait for a scan.
func (w *Writer) keepRetrying(ctx context.Context, ledger *Ledger) {
	var scans sync.WaitGroup
	defer scans.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pause := func() bool { return clock.Sleep(ctx, clock.Between(retryAfter/2, retryAfter)) }
	r := retrier{w, ledger, maxBatch}
	scans.Go(func() {
		for pause() {
			r.retryPrefixes(ctx)
		}
	})
	for !w.paidUp(ledger) && pause() {
		for r.retryKeys(ctx) {
			continue
		}
	}
}

func (w *Writer) paidUp(ledger *Ledger) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !ledger.empty() {
		return false
	}
	delete(w.owing, ledger)
	return true
}

// retrier works off one ledger.
type retrier struct {
	*Writer
	ledger *Ledger
	// keysAtOnce follows what the tiers can delete in one attempt.
	keysAtOnce int
}

// due returns some items that can get further now, and whether the cluster can be told.
func (r *retrier) due(prefixes bool) (items []*item, reachable bool) {
	reachable = r.cluster.Reachable()
	return r.ledger.some(prefixes, func(t remainder) bool { return t.tiers != 0 || reachable }), reachable
}

// retryKeys makes one attempt at some of the keys, and reports whether to go on at once.
func (r *retrier) retryKeys(ctx context.Context) (more bool) {
	items, reachable := r.due(false)
	defer r.ledger.update(items)
	keys := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.tiers == 0 })
	more = len(items) == maxBatch || len(keys) > r.keysAtOnce
	keys = keys[:min(len(keys), r.keysAtOnce)]
	ok, timedOut := r.deleteAgain(ctx, keys, attemptTimeout)
	if timedOut {
		r.keysAtOnce = max(1, len(keys)/4)
	} else if ok {
		r.keysAtOnce = min(maxBatch, 2*r.keysAtOnce)
	}
	if reachable {
		more = r.tellCluster(ctx, time.Now().Add(attemptTimeout), items) == nil && more
	}
	return more && ok
}

func (r *retrier) retryPrefixes(ctx context.Context) {
	items, reachable := r.due(true)
	defer r.ledger.update(items)
	if r.deleteAgain(ctx, items, confirm.ScanWithin); reachable {
		_ = r.tellCluster(ctx, never(), items) // the items say what is left
	}
}

func (r *retrier) deleteAgain(ctx context.Context, items []*item, timeout time.Duration) (ok, timedOut bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, confirm.ErrTooSlow)
	defer cancel()
	owed := make(map[*item]tierSet, len(items))
	for _, it := range items {
		owed[it] = it.tiers
	}
	ok = r.ledger.target.deleteFromTiers(ctx, items) == nil
	if deleted := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.tiers == owed[it] }); len(deleted) > 0 {
		r.discardItems(deleted)
	}
	return ok, !ok && ctx.Err() != nil
}

// Drain waits, while Run goes on, until nothing is owed or ctx ends, and returns
// how much is left. Repeats that would fall due too late are made early.
func (w *Writer) Drain(ctx context.Context) (left int) {
	if deadline, ok := ctx.Deadline(); ok {
		w.repeats.finishBy(time.Now().Add(time.Until(deadline) * 2 / 3))
	}
	for {
		// In this order, since a repeat that fails turns into a retry.
		if left = w.repeats.len() + w.Unconfirmed(); left == 0 || !clock.Sleep(ctx, 10*time.Millisecond) {
			return left
		}
	}
}
