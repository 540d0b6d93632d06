package replica

import (
	"cmp"
	"math"
	"slices"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// compareEpochs is positive if a prevails over b. Within one cluster that is the
// later epoch. Empty nodes that cannot reach their cluster may found a second
// one, and when the two meet the older prevails. nil is below all.
func compareEpochs(a, b *pb.Epoch) int {
	founded := func(e *pb.Epoch) int64 {
		if e == nil {
			return math.MaxInt64
		}
		return e.GetFounded()
	}
	return cmp.Or(
		cmp.Compare(founded(b), founded(a)),
		cmp.Compare(a.GetNumber(), b.GetNumber()),
		slices.Compare(a.GetVoters(), b.GetVoters()),
	)
}

// compareRecords is positive if a is newer. The epoch comes first: the present
// voters may never have heard of a high ballot that failed under earlier ones.
func compareRecords(a, b *pb.Record) int {
	return cmp.Or(compareEpochs(a.GetEpoch(), b.GetEpoch()), cmp.Compare(a.GetBallot(), b.GetBallot()))
}

func compareRounds(a, b *pb.Round) int {
	return cmp.Or(cmp.Compare(a.GetNumber(), b.GetNumber()), cmp.Compare(a.GetNode(), b.GetNode()))
}
