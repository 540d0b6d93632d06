package writes

import (
	"context"
	"errors"
	"slices"
	"time"
)

type firstAttempt struct{}

// IsFirstAttempt reports whether a call of Clear is no retry. Such a call must not go on
// from where another has stopped, which may have passed keys that were written since.
func IsFirstAttempt(ctx context.Context) bool { return ctx.Value(firstAttempt{}) == true }

// deleteFromTiers goes from the origin outwards, so that no tier copies an old
// value back from the one behind it. Each success makes the steps after it due
// again, since those may have run while this tier still had the old value.
func (t Target) deleteFromTiers(ctx context.Context, items []*item) (err error) {
	for i, tier := range slices.Backward(t.Tiers) {
		var keys []*item
		deleted := func(it *item) {
			if it.tiers &^= 1 << i; !it.local {
				it.tiers, it.cluster = it.tiers|t.withCopies(1<<i)&^(1<<i), theirCopies
			}
		}
		for _, it := range items {
			switch {
			case !it.tiers.has(i):
			case !it.prefix:
				keys = append(keys, it)
			case tier.Filter && !it.addsRows:
				it.tiers &^= 1 << i
			default:
				clearErr := tier.Clear(context.WithValue(ctx, firstAttempt{}, it.serial == 0), it.name)
				if clearErr == nil && it.resumed.has(i) {
					it.resumed, clearErr = it.resumed&^(1<<i), tier.Clear(ctx, it.name)
				}
				if clearErr != nil {
					err = errors.Join(err, clearErr)
				} else {
					deleted(it)
				}
			}
		}
		if len(keys) == 0 {
			continue
		}
		names, deleteErr := tier.Delete(ctx, batchOf(keys).Keys)
		failed := make(map[string]bool, len(names))
		for _, name := range names {
			failed[name] = true
		}
		for _, it := range keys {
			if !failed[it.name] {
				deleted(it)
			}
		}
		err = errors.Join(err, deleteErr)
	}
	return err
}

// tellCluster does the cluster's step for the items that have it left. Only those
// that ask the same of it share a batch: a prefix that adds no rows must drop no filter.
func (w *Writer) tellCluster(ctx context.Context, deadline time.Time, items []*item) (err error) {
	for len(items) > 0 {
		kind := items[0].asksOfCluster()
		var due []*item
		if due, items = partition(items, func(it *item) bool { return it.asksOfCluster() == kind }); kind.cluster == nothing {
			continue
		}
		batch := batchOf(due)
		batch.Prefixes, batch.Repeat = outermost(batch.Prefixes), kind.repeat
		dropped, stepErr := w.cluster.Invalidate(ctx, deadline, batch, kind.cluster == theirTiers)
		for _, it := range due {
			if stepErr == nil {
				it.cluster = nothing
			} else if dropped {
				it.cluster = theirTiers
			}
		}
		err = errors.Join(err, stepErr)
	}
	return err
}
