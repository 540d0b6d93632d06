package writes

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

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

// Delete deletes from tiers for another writer, which lacks them. If that fails
// this client retries too, since the other may be a command that has ended.
func (w *Writer) Delete(ctx context.Context, request *pb.Deletion) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, request.GetTimeout().AsDuration(), confirm.ErrTooSlow)
	defer cancel()
	asked := func(store string) bool { return slices.Contains(request.GetStores(), store) }
	batch := Batch{Keys: wire.Strings(request.GetKeys()), Prefixes: wire.Strings(request.GetPrefixes()), AddsRows: request.GetAddsRows()}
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
