package writes

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/confirm"
)

// share is the part of an invalidation that concerns one cache.
type share struct {
	ledger *Ledger
	items  []*item
}

// Invalidate makes one attempt, and leaves what fails to the retries. via is the
// ledger of the cache that was called, if any, which may have been closed.
func (w *Writer) Invalidate(ctx context.Context, keys []string, via *Ledger) (err error) {
	ledgers := w.ledgersWith(via)
	for keys := range slices.Chunk(keys, maxBatch) {
		shares := w.divide(Batch{Keys: keys}, ledgers)
		if err == nil {
			err = w.attempt(ctx, shares)
		} else { // one timeout is enough for a call
			w.record(shares)
			w.discard(keys, nil)
		}
		err = errors.Join(err, w.repeat(ctx, shares))
	}
	return err
}

// InvalidatePrefixes is Invalidate for a batch of prefixes, whose tiers get the time for a scan.
func (w *Writer) InvalidatePrefixes(ctx context.Context, batch Batch, via *Ledger) error {
	batch.Prefixes = outermost(batch.Prefixes)
	shares := w.divide(batch, w.ledgersWith(via))
	scanCtx, cancel := confirm.ScanContext(ctx)
	defer cancel()
	return errors.Join(w.carryOut(scanCtx, ctx, never(), shares), w.repeat(ctx, shares))
}

func (w *Writer) ledgersWith(via *Ledger) []*Ledger {
	ledgers := w.ledgers()
	if via != nil && !slices.Contains(ledgers, via) {
		ledgers = append(slices.Clone(ledgers), via)
	}
	return ledgers
}

func (w *Writer) repeat(ctx context.Context, shares []share) (err error) {
	for _, s := range shares {
		if s.ledger.target.AgainAfter > 0 {
			err = errors.Join(err, w.repeats.add(ctx, s.ledger, batchOf(s.items)))
		}
	}
	return err
}

// divide gives each cache its part. A prefix that reaches beyond a cache is also owed as a whole.
func (w *Writer) divide(batch Batch, ledgers []*Ledger) (shares []share) {
	rest := batch
	for _, ledger := range ledgers {
		if own := batch.within(ledger.target.Prefix); !own.empty() {
			shares = append(shares, wholeShare(ledger, own))
			_, rest.Keys = partition(rest.Keys, under(ledger.target.Prefix))
			_, rest.Prefixes = partition(rest.Prefixes, under(ledger.target.Prefix))
		}
	}
	if !rest.empty() {
		shares = append(shares, wholeShare(w.uncached, rest))
	}
	return shares
}

func wholeShare(ledger *Ledger, batch Batch) share {
	return share{ledger, ledger.itemsOf(batch, remainder{tiers: ledger.target.allTiers(), cluster: theirCopies})}
}

func (w *Writer) attempt(ctx context.Context, shares []share) error {
	tierCtx, deadline := ctx, time.Now().Add(attemptTimeout)
	if slices.ContainsFunc(shares, func(s share) bool { return len(s.ledger.target.Tiers) > 0 }) {
		var cancel context.CancelFunc
		tierCtx, cancel = context.WithTimeoutCause(ctx, tierTimeout, confirm.ErrTooSlow)
		defer cancel()
	}
	return w.carryOut(tierCtx, ctx, deadline, shares)
}

func (w *Writer) carryOut(tierCtx, ctx context.Context, deadline time.Time, shares []share) (err error) {
	var items []*item
	for _, s := range shares {
		err = errors.Join(err, s.ledger.target.deleteFromTiers(tierCtx, s.items))
		items = append(items, s.items...)
	}
	// Reads must distrust a tier that failed before they miss in memory.
	w.record(tiersOnly(shares))
	w.discardItems(items)
	if clusterErr := w.tellCluster(ctx, deadline, items); clusterErr != nil {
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
