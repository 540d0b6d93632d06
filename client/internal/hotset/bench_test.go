package hotset

import (
	"fmt"
	"testing"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/internal/wire"
)

// BenchmarkHeatAndCool takes turns among many sets, so that none stays in the processor's cache.
func BenchmarkHeatAndCool(b *testing.B) {
	const keysAtOnce, listsHot = 500, 3
	var lists [2 * listsHot]wire.KeyList
	for i := range lists {
		names := make([]string, keysAtOnce)
		for j := range names {
			names[j] = fmt.Sprintf("product:%012d", i*keysAtOnce+j)
		}
		lists[i] = list(b, names...)
	}
	sets, link := make([]*Set, 1000), &fleet.Link{}
	for i := range sets {
		sets[i] = newSet()
	}
	for i := 0; b.Loop(); i++ {
		s, turn := sets[i%len(sets)], i/len(sets)
		s.Claim(link, lists[(turn+listsHot)%len(lists)], nil, false)
		s.Unclaim(link, lists[turn%len(lists)])
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*keysAtOnce), "ns/key")
}
