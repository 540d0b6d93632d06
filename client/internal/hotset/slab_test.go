package hotset

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/testkit/leak"
)

func TestAKeyThatStaysKeepsLittleOfThoseThatCameAndWent(t *testing.T) {
	const staying, passingEach = 300, 3 * slabKeys
	for _, length := range []int{20, slabText, detector.MaxKeyLen} {
		s, link, before := newSet(), &fleet.Link{}, leak.LiveHeap()
		for i := range staying {
			names := []string{fmt.Sprint("stays:", i)}
			for j := range passingEach {
				names = append(names, fmt.Sprintf("%0*d", length, i*passingEach+j))
			}
			s.Claim(link, list(t, names...), nil, false)
			for _, name := range names {
				s.Meter(s.Get(name)).Hits.Inc()
			}
			s.Unclaim(link, list(t, names[1:]...))
			s.Review(true)
		}
		s.Review(true)
		require.Less(t, (leak.LiveHeap()-before)/staying, 6<<10, "among names of %d bytes", length)
		require.Equal(t, staying, s.keys.live)
	}
}
