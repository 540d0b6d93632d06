package hub

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

func TestKeysKeepTheirNamesWhenTheirReportsAreOverwritten(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		// The later reports meet keys that are known, and to assign to a map's entry replaces its key.
		for _, count := range []uint32{detector.DefaultThreshold - 3, 1, 1} {
			batch := &pb.Batch{}
			wire.Append(batch, "hot", 2*count)
			wire.Append(batch, "warm", count)
			report, err := wire.Unpack(batch, nil)
			require.NoError(t, err)
			s.Count(episode.Named("web"), report)
			clear(batch.GetKeys())
		}

		hot, _, warm := s.Own()
		require.Equal(t, []string{"hot"}, keysOf(hot))
		require.Equal(t, []string{"warm"}, keysOf(warm))
		require.Equal(t, []string{"hot"}, keysOf(s.Events()))
		s.App.mu.Lock()
		watched, awaited := slices.Collect(maps.Keys(s.watchers.hot)), slices.Collect(maps.Keys(s.pacing.awaited))
		readers := s.App.episodes.Status("warm").Readers
		s.App.mu.Unlock()
		require.Equal(t, []string{"hot"}, watched)
		require.Equal(t, []string{"warm"}, awaited)
		require.Equal(t, 1, readers)

		time.Sleep(2 * (detector.DefaultWindow + detector.DefaultHold))
		require.Equal(t, []string{"hot", "hot"}, keysOf(s.Events()), "it has cooled")
		require.Equal(t, "hot", s.only().GetKey())
	})
}

func keysOf[M wire.Keyed](messages []M) (keys []string) {
	for _, message := range messages {
		keys = append(keys, wire.Key(message))
	}
	return keys
}

func TestANodeOwnsTheKeysThatItsLatestViewGivesItWhileItServes(t *testing.T) {
	h := servingHub()
	a, owners := openApp(t, h, "shop"), []string{"other", "self", "third"}
	view := &lease.View{Owners: owners, Table: ring.Place(owners)}
	for _, serving := range []bool{true, false} {
		h.SetView("self", view, serving)
		for i := range 10 * ring.Partitions {
			key := fmt.Sprint("product:", i)
			require.Equal(t, serving && view.Owner(key) == "self", a.owns(key), key)
		}
	}
}
