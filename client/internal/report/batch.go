package report

import (
	"slices"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A batch with this many bytes of keys, or this many keys, is sent at once.
const batchBytes, batchKeys = 64 << 10, 4096

// batch packs the counts for one owner. Its memory serves report after report.
type batch struct {
	to     *fleet.Link // nil if the counts could not be sent promptly
	packed pb.Batch
	uses   uses
}

func (r *Reporter) batchesFor(routes *fleet.Routes) []batch {
	if len(r.batches) != len(routes.Owners) {
		r.batches = make([]batch, len(routes.Owners))
	}
	for i, owner := range routes.Owners {
		if r.batches[i].to = owner.Link; owner.Link != nil && owner.Link.Congested() {
			r.batches[i].to = nil
		}
	}
	return r.batches
}

func (b *batch) add(key string, count uint32) {
	if wire.Append(&b.packed, key, count); len(b.packed.Keys) >= batchBytes || len(b.packed.Counts) >= batchKeys {
		b.send()
	}
}

func (b *batch) send() {
	packed := &b.packed
	if len(packed.Counts) == 0 {
		return
	}
	b.to.Send(&pb.Up{Body: &pb.Up_Report{Report: &pb.Batch{
		Keys: slices.Clone(packed.Keys), Lengths: slices.Clone(packed.Lengths), Counts: slices.Clone(packed.Counts),
	}}})
	packed.Keys, packed.Lengths, packed.Counts = packed.Keys[:0], packed.Lengths[:0], packed.Counts[:0]
}
