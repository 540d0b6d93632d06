package api

import (
	"cmp"
	"slices"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// rank is what places a key in a listing, the weightiest part first. It has rates
// and no counts, as counts over different windows cannot be compared.
type rank struct {
	// heavy is 1 for a key that is heavy by the measure. A hot key's trickle of
	// writes or bytes would otherwise outrank a burst that has just ended.
	heavy               int
	present, mean, peak float64 // now, over the window, and in the episode
}

func rankOf(k *pb.KeyCount, by pb.Measure) (r rank) {
	window := k.GetWindow().AsDuration().Seconds()
	switch by {
	case pb.Measure_MEASURE_WRITES:
		r = rank{present: k.GetWriteRate(), mean: float64(k.GetWrites()) / window, peak: k.GetPeakWriteRate()}
	case pb.Measure_MEASURE_BYTES:
		r = rank{present: k.GetByteRate(), mean: float64(k.GetBytes()) / window, peak: k.GetPeakByteRate()}
	default:
		return rank{present: k.GetRate(), mean: float64(k.GetCount()) / window, peak: k.GetPeakRate()}
	}
	if slices.Contains(k.GetReached(), by) {
		r.heavy = 1
	}
	return r
}

func (r rank) compare(to rank) int {
	return cmp.Or(cmp.Compare(r.heavy, to.heavy), cmp.Compare(r.present, to.present), cmp.Compare(r.mean, to.mean), cmp.Compare(r.peak, to.peak))
}

// ranked sorts keys, the highest rank first. It keeps the first mention of each, up to the request's limit.
func ranked(keys []*pb.KeyCount, request *pb.ListHotKeysRequest) []*pb.KeyCount {
	seen := make(map[string]bool, len(keys))
	keys = slices.DeleteFunc(keys, func(k *pb.KeyCount) bool {
		repeated := seen[wire.Key(k)]
		seen[wire.Key(k)] = true
		return repeated
	})
	slices.SortFunc(keys, func(a, b *pb.KeyCount) int {
		return cmp.Or(rankOf(b, request.GetBy()).compare(rankOf(a, request.GetBy())), cmp.Compare(wire.Key(a), wire.Key(b)))
	})
	if limit := request.GetLimit(); limit > 0 && uint64(len(keys)) > uint64(limit) {
		return keys[:limit]
	}
	return keys
}
