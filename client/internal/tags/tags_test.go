package tags_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/tags"
)

func TestAMatchHasEverySlotOfItsHashAndNoUnusedOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var group tags.Group
		var hashes []uint64
		for !group.Full() {
			hash, slot := random.Uint64N(4)*0x7f, 0 // few, so that they repeat
			group, slot = group.Add(hash)
			require.Len(t, hashes, slot)
			hashes = append(hashes, hash)
			for slot, hash := range hashes {
				var matched []int
				for match := group.Match(hash); match != 0; match = match.Rest() {
					matched = append(matched, match.First())
				}
				require.Contains(t, matched, slot)
				require.Less(t, matched[len(matched)-1], len(hashes))
			}
		}
		require.Len(t, hashes, tags.Size)
	}
}
