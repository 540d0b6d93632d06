package hub

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestPeersHearOfALoneWriteAtOnceAndOfABurstTogetherBeforeTheKeyCools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		a, err := h.Open("shop")
		require.NoError(t, err)
		a.Count(episode.Client{}, []detector.Access{{Key: "k", Count: detector.DefaultThreshold}})
		peer := outbox.New[*pb.News](t.Context())
		h.Followers.Add(peer)
		write := func() { a.Invalidate(Invalidation{Keys: []string{"k"}, First: true}, nil, func(error) {}) }
		heard := func(after time.Duration) (keys []string) {
			time.Sleep(after)
			synctest.Wait()
			for _, news := range peer.Next() {
				if cooled := news.GetCooled(); cooled != nil {
					keys = append(keys, "cooled "+string(cooled.GetKeys()))
				} else {
					keys = append(keys, string(news.GetInvalidated().GetKeys()))
				}
			}
			return keys
		}

		write()
		write()
		write()
		require.Equal(t, []string{"k"}, heard(0))
		require.Equal(t, []string{"kk"}, heard(newsGap))
		require.Empty(t, heard(newsGap))

		write()
		write()
		a.mu.Lock()
		a.announce([]detector.Change{{Key: "k"}})
		a.mu.Unlock()
		require.Equal(t, []string{"k", "k", "cooled k"}, heard(0))
		require.Empty(t, heard(time.Second))
	})
}
