package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/fair"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

func servingHub() *Hub {
	h := New(Config{Memory: 1 << 20, MaxHot: detector.DefaultMaxHot, Clock: clock.New()})
	h.SetView("self", &lease.View{Owners: []string{"self"}, Table: ring.Place([]string{"self"})}, true)
	return h
}

func openApp(t *testing.T, h *Hub, name string) *App {
	a, err := h.Open(name)
	require.NoError(t, err)
	return a
}

// heat makes about that many MiB of keys hot.
func heat(a *App, mebibytes int) {
	for i := range mebibytes * 256 {
		a.Count(episode.Named("web-1"), []detector.Access{{Key: fmt.Sprintf("%04096d", i), Count: detector.DefaultThreshold}})
	}
}

// watch starts a watcher, which stalls at the first event of that type.
func watch(t *testing.T, a *App, stallsAt pb.EventType) (ended context.Context) {
	queue := outbox.New[*pb.WatchResponse](t.Context())
	go func() {
		queue.Close(a.Watch(queue, func(message any) error {
			event := &pb.WatchResponse{}
			encoded, err := outbox.Codec().Marshal(message)
			if err = errors.Join(err, outbox.Codec().Unmarshal(encoded, event)); event.GetType() == stallsAt {
				<-queue.Context().Done()
			}
			return err
		}))
	}()
	return queue.Context()
}

const never = pb.EventType_EVENT_TYPE_UNSPECIFIED

func TestAnAppThatAsksForEveryLinkGetsHalfAndSlowsNoOthersReports(t *testing.T) {
	h := servingHub()
	attach := func(app string) (*Link, error) {
		queue := outbox.New[*pb.Down](t.Context())
		queue.Close(nil)
		return h.Attach(&pb.Hello{App: app}, "", queue)
	}
	var err error
	for range 50_000 {
		_, err = attach("noisy")
	}
	require.ErrorContains(t, err, "too many clients")
	require.Equal(t, 25_000, h.Stats().Clients)

	l, err := attach("shop")
	require.NoError(t, err)
	require.Equal(t, l.app.pacing.calm, l.app.pacing.told.GetInterval().AsDuration())
	l.Detach()
	require.Equal(t, 25_000, h.Stats().Clients)
}

func TestAnAppThatAsksForEveryWatcherGetsHalf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		h.watchers = fair.NewPool(1000) // the race detector cannot follow the goroutines of 25,000
		noisy := openApp(t, h, "noisy")
		for range 1000 {
			watch(t, noisy, never)
		}
		synctest.Wait()
		require.Equal(t, 500, h.Stats().Watchers)

		refused, other := watch(t, noisy, never), watch(t, openApp(t, h, "shop"), never)
		synctest.Wait()
		require.Equal(t, codes.ResourceExhausted, status.Code(context.Cause(refused)))
		require.NoError(t, other.Err())
	})
}

func TestWatchersThatStallInTheHotSetHoldUpOnlyTheirOwnApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		noisy, shop := openApp(t, h, "noisy"), openApp(t, h, "shop")
		heat(noisy, 1)
		for range 300 {
			watch(t, noisy, pb.EventType_EVENT_TYPE_HOT)
			watch(t, shop, never)
		}
		synctest.Wait()
		require.Len(t, slices.Collect(noisy.watchers.queues.All()), maxSyncing/2)
		require.Len(t, slices.Collect(shop.watchers.queues.All()), 300)
	})
}

func TestAnAppsStalledReadersShareOneBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		a := openApp(t, h, "noisy")
		var links, watchers []context.Context
		for range 100 {
			queue := outbox.New[*pb.Down](t.Context())
			_, err := h.Attach(&pb.Hello{App: "noisy"}, "", queue)
			require.NoError(t, err)
			go func() { _ = queue.Serve(func([]*pb.Down) error { <-queue.Context().Done(); return nil }) }()
			links, watchers = append(links, queue.Context()), append(watchers, watch(t, a, pb.EventType_EVENT_TYPE_HOT))
		}
		healthy := watch(t, a, never)
		synctest.Wait()
		heat(a, 8)
		time.Sleep(2 * stalledAfter)
		a.tick(false)

		require.NoError(t, healthy.Err())
		for _, readers := range [][]context.Context{links, watchers} {
			left := 0
			for _, reader := range readers {
				if reader.Err() == nil {
					left++
				}
			}
			require.InDelta(t, maxStalledBacklog/(8<<20), left, 2)
		}
	})
}

func TestLinksShareAHotSetOnlyWhileItIsTrue(t *testing.T) {
	a := openApp(t, servingHub(), "shop")
	a.Count(episode.Named("web-1"), []detector.Access{{Key: "a", Count: detector.DefaultThreshold}})
	require.Len(t, slices.Collect(a.hotSet())[0].GetHot().GetLengths(), 1)
	a.Count(episode.Named("web-1"), []detector.Access{{Key: "b", Count: detector.DefaultThreshold}})
	require.Len(t, slices.Collect(a.hotSet())[0].GetHot().GetLengths(), 2)
	a.announce(a.detector.Cool(time.Hour))
	require.Empty(t, slices.Collect(a.hotSet()))
}

func TestAHotSetLargerThanAQueueReachesEveryKindOfReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		a := openApp(t, h, "shop")
		a.detector.SetMaxHot(20_000)
		follower := outbox.New[*pb.News](t.Context())
		h.Followers.Add(follower)
		var keys []string
		for i := range 70 * 256 { // 70 MiB
			keys = append(keys, fmt.Sprintf("%04096d", i))
		}
		a.adopt(slices.Clone(keys))
		a.Count(episode.Named("web-1"), []detector.Access{{Key: keys[7], Count: 10}})

		link, watcher := outbox.New[*pb.Down](t.Context()), outbox.New[*pb.WatchResponse](t.Context())
		_, err := h.Attach(&pb.Hello{App: "shop"}, "", link)
		require.NoError(t, err)
		require.NoError(t, a.addWatcher(watcher))

		followed, linked := 0, 0
		for _, news := range follower.Next() {
			followed += len(news.GetHot().GetLengths())
		}
		for _, message := range link.Next() {
			page, err := wire.UnpackKeys(message.GetHot())
			require.NoError(t, err)
			for i, key := range page {
				require.Equal(t, key == keys[7], message.GetHot().GetRates()[i] > 0)
				linked++
			}
		}
		require.Equal(t, []int{len(keys), len(keys), len(keys) + 1}, []int{followed, linked, len(watcher.Next())})
	})
}
