package writes

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// privatePatience is how long another writer waits for the Clear of a tier inside this process.
const privatePatience = 100 * time.Millisecond

func (t Target) repeatStore() string { return wire.RepeatStore + t.AgainAfter.String() }

// Tiers describes the tiers of all open caches, for the nodes.
func (w *Writer) Tiers() *pb.Tiers {
	list := &pb.Tiers{}
	for _, ledger := range w.ledgers() {
		target := ledger.target
		for _, tier := range target.Tiers {
			list.Tiers = append(list.Tiers, &pb.Tier{Prefix: []byte(target.Prefix), Store: tier.Store, Ttl: durationpb.New(tier.TTL), Filter: tier.Filter})
		}
		if target.AgainAfter > 0 {
			list.Tiers = append(list.Tiers, &pb.Tier{Prefix: []byte(target.Prefix), Store: target.repeatStore()})
		}
	}
	return list
}

// Delete deletes from tiers for another writer, which lacks them, and answers once. If
// that fails this client retries too, since the other may be a command that has ended.
func (w *Writer) Delete(ctx context.Context, request *pb.Deletion, answer func(error)) {
	batch := Batch{Keys: wire.Strings(request.GetKeys()), Prefixes: wire.Strings(request.GetPrefixes()), AddsRows: request.GetAddsRows()}
	stores, timeout := request.GetStores(), request.GetTimeout().AsDuration()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, confirm.ErrTooSlow)
	defer cancel()
	if len(batch.Prefixes) == 0 || !slices.Equal(stores, []string{""}) {
		answer(w.deleteFrom(ctx, stores, batch))
		return
	}
	// Nobody else reads these tiers. So to read past them until a slow Clear has
	// ended is as good as that Clear, and the writer need not wait for it.
	slow := time.AfterFunc(min(timeout/2, privatePatience), func() {
		for _, ledger := range w.ledgers() {
			unnamed := ledger.target.tiersWhere(func(tier Tier) bool { return tier.Store == "" && (batch.AddsRows || !tier.Filter) })
			w.record([]share{{ledger, ledger.itemsOf(batch.within(ledger.target.Prefix), remainder{tiers: unnamed, local: true})}})
		}
		answer(nil)
	})
	if err := w.deleteFrom(ctx, stores, batch); slow.Stop() {
		answer(err)
	}
}

func (w *Writer) deleteFrom(ctx context.Context, stores []string, batch Batch) (err error) {
	asked := func(store string) bool { return slices.Contains(stores, store) }
	for _, ledger := range w.ledgers() {
		target := ledger.target
		own := batch.within(target.Prefix)
		if own.empty() {
			continue
		}
		items := ledger.itemsOf(own, remainder{tiers: target.tiersWhere(func(tier Tier) bool { return asked(tier.Store) })})
		err = errors.Join(err, target.deleteFromTiers(ctx, items))
		for _, it := range items {
			// Telling the cluster of a late delete from its own tier would have the others delete again, for ever.
			it.local = it.tiers&^target.tiersWhere(func(tier Tier) bool { return tier.Store == "" }) == 0
		}
		w.record(tiersOnly([]share{{ledger, items}}))
		if asked(target.repeatStore()) {
			err = errors.Join(err, w.repeats.add(ctx, ledger, own))
		}
	}
	return err
}
