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
		if s.ledger.add(s.items); s.ledger.Empty() {
			continue
		}
		w.mu.Lock()
		if !slices.Contains(w.owing, s.ledger) {
			w.owing = append(w.owing, s.ledger)
		}
		w.mu.Unlock()
		signal.Send(w.wakeUp)
	}
}

func (w *Writer) owingLedgers() []*Ledger {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.owing = slices.DeleteFunc(w.owing, (*Ledger).Empty)
	return slices.Clone(w.owing)
}

// Unconfirmed returns how many keys and prefixes wait for a retry.
func (w *Writer) Unconfirmed() (count int) {
	for _, ledger := range w.owingLedgers() {
		count += int(ledger.size.Load())
	}
	return count
}

// Run makes the retries and the repeats until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	var repeating sync.WaitGroup
	defer repeating.Wait()
	repeating.Go(func() { w.repeats.run(ctx, w.attempt) })
	for signal.Wait(ctx, w.wakeUp) {
		for w.Unconfirmed() > 0 && clock.Sleep(ctx, clock.Between(retryAfter/2, retryAfter)) {
			var retries sync.WaitGroup // side by side, so that a tier that hangs holds up only its own cache
			for _, ledger := range w.owingLedgers() {
				retries.Go(func() {
					for w.retry(ctx, ledger) {
						continue
					}
				})
			}
			retries.Wait()
		}
	}
}

// retry makes one attempt at some of a ledger, and reports whether to go on at once.
func (w *Writer) retry(ctx context.Context, ledger *Ledger) (more bool) {
	reachable := w.cluster.Reachable()
	items := ledger.some(func(t todo) bool { return t.tiers != 0 || reachable })
	defer ledger.update(items)
	owedTiers := make([]tierSet, len(items))
	for i, it := range items {
		owedTiers[i] = it.tiers
	}

	tierCtx, cancel := context.WithTimeoutCause(ctx, attemptTimeout, confirm.ErrTooSlow)
	defer cancel()
	failed := ledger.target.deleteFromTiers(tierCtx, items) != nil
	var deleted []*item
	for i, it := range items {
		if it.tiers != owedTiers[i] {
			deleted = append(deleted, it)
		}
	}
	if len(deleted) > 0 {
		w.discardItems(deleted)
	}
	if reachable {
		clusterCtx, cancel := context.WithTimeoutCause(ctx, attemptTimeout, confirm.ErrTooSlow)
		defer cancel()
		failed = w.tellCluster(clusterCtx, items) != nil || failed
	}
	return !failed && len(items) == maxBatch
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
