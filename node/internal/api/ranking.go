package api

import (
	"cmp"
	"slices"
	"strings"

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

func (r *rank) compare(to *rank) int {
	return cmp.Or(cmp.Compare(r.heavy, to.heavy), cmp.Compare(r.present, to.present), cmp.Compare(r.mean, to.mean), cmp.Compare(r.peak, to.peak))
}

// ranked sorts keys, the highest rank first. It keeps the first mention of each, up to the request's limit.
func ranked(keys []*pb.KeyCount, request *pb.ListHotKeysRequest) []*pb.KeyCount {
	type entry struct {
		rank
		key   string
		count *pb.KeyCount
	}
	entries, seen := make([]entry, 0, len(keys)), make(map[string]bool, len(keys))
	for _, k := range keys {
		if key := wire.Key(k); !seen[key] {
			entries, seen[key] = append(entries, entry{rankOf(k, request.GetBy()), key, k}), true
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.compare(&a.rank), strings.Compare(a.key, b.key)) })
	for keys = keys[:0]; len(keys) < len(entries) && !isFull(keys, request); {
		keys = append(keys, entries[len(keys)].count)
	}
	return keys
}

func isFull(keys []*pb.KeyCount, request *pb.ListHotKeysRequest) bool {
	return request.GetLimit() > 0 && uint64(len(keys)) >= uint64(request.GetLimit())
}
