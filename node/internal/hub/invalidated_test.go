package hub

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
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

func TestWatchersHearOfNoInvalidationOfAKeyThatHasCooled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		h.SetView("self", &lease.View{Owners: []string{"owner"}, Table: ring.Place([]string{"owner"})}, true)
		watcher, keys := outbox.New[*pb.WatchResponse](t.Context()), wire.PackKeys([]string{"k"})
		openApp(t, h, "shop").watchers.queues.Add(watcher)

		invalidated := &pb.News{App: "shop", Body: &pb.News_Invalidated{Invalidated: keys}}
		require.NoError(t, h.Hear("owner", &pb.News{App: "shop", Body: &pb.News_Hot{Hot: keys}, Onsets: []*pb.Onset{{}}}))
		require.NoError(t, h.Hear("third", invalidated))
		require.NoError(t, h.Hear("owner", &pb.News{App: "shop", Body: &pb.News_Cooled{Cooled: keys}}))
		require.NoError(t, h.Hear("third", invalidated))

		time.Sleep(time.Second)
		var heard []pb.EventType
		for _, event := range watcher.Next() {
			heard = append(heard, event.GetType())
		}
		require.Equal(t, []pb.EventType{pb.EventType_EVENT_TYPE_HOT, pb.EventType_EVENT_TYPE_INVALIDATED, pb.EventType_EVENT_TYPE_COOLED}, heard)
	})
}
