package hub

import (
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const heartbeatEvery = 5 * time.Second

type watchQueue = outbox.Queue[*pb.WatchResponse]

// watchers are an app's Watch streams, and what they have been told. The app's lock guards them.
type watchers struct {
	queues outbox.Group[*pb.WatchResponse]
	// hot has the latest HOT event of each hot key in the cluster. New watchers
	// share these, as thousands of copies of a hot set would fill a node.
	hot    map[string]*pb.WatchResponse
	latest []*pb.WatchResponse
}

// newEvent returns an event that happens now. key is empty for a mark or a heartbeat.
func newEvent(kind pb.EventType, key string) *pb.WatchResponse {
	event := &pb.WatchResponse{Type: kind, Time: timestamppb.Now()}
	event.Key, event.KeyBytes = wire.Twin(key)
	return event
}

// Watch sends the whole cluster's hot keys, a SYNCED mark, and then every event,
// through a queue to a stream that uses [outbox.Codec]. It returns why the queue ended.
func (a *App) Watch(queue *watchQueue, sendMsg func(any) error) error {
	if err := a.takePlace(a.hub.watchers, "watchers"); err != nil {
		return err
	}
	defer a.hub.watchers.Return(a.name, 1)
	if err := a.hub.syncing.Wait(queue.Context(), a.name, 1); err != nil {
		return err
	}
	endTurn := sync.OnceFunc(func() { a.hub.syncing.Return(a.name, 1) })
	defer endTurn()
	if err := a.addWatcher(queue); err != nil {
		return err
	}
	defer a.watchers.queues.Remove(queue)

	go func() {
		for clock.Sleep(queue.Context(), heartbeatEvery) {
			queue.Push(newEvent(pb.EventType_EVENT_TYPE_HEARTBEAT, ""))
		}
	}()
	return queue.ServeEach(func(event *pb.WatchResponse, toSend any) error {
		err := sendMsg(toSend)
		if event.GetType() == pb.EventType_EVENT_TYPE_SYNCED {
			endTurn()
		}
		return err
	})
}

func (a *App) addWatcher(queue *watchQueue) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving {
		return ErrNotServing
	}
	queue.Stream(slices.Values(slices.Collect(maps.Values(a.watchers.hot))))
	queue.Push(newEvent(pb.EventType_EVENT_TYPE_SYNCED, ""))
	a.watchers.queues.Add(queue)
	return nil
}
