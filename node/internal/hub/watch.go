package hub

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const maxHistory = 100

// Event returns an event that happens now. key is empty for a mark or a heartbeat.
func Event(kind pb.EventType, key string) *pb.WatchResponse {
	event := &pb.WatchResponse{Type: kind, Time: timestamppb.Now()}
	event.Key, event.KeyBytes = wire.Twin(key)
	return event
}

// Watch queues the whole cluster's hot keys, a SYNCED mark, and then every
// event until stop is called.
func (a *App) Watch(queue *outbox.Queue[*pb.WatchResponse]) (stop func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving {
		return nil, ErrNotServing
	}
	if err := reserve(&a.hub.watchers, "watchers"); err != nil {
		return nil, err
	}
	for _, key := range slices.AppendSeq(slices.Collect(a.detector.Hot()), maps.Keys(a.copies)) {
		queue.Push(Event(pb.EventType_EVENT_TYPE_HOT, key))
	}
	queue.Push(Event(pb.EventType_EVENT_TYPE_SYNCED, ""))
	a.watchers.Add(queue)
	return func() {
		a.watchers.Remove(queue)
		a.hub.watchers.Add(-1)
	}, nil
}

func (a *App) publish(kind pb.EventType, key string) {
	event := Event(kind, key)
	a.watchers.Push(event)
	if kind != pb.EventType_EVENT_TYPE_INVALIDATED {
		a.history = append(a.history[max(0, len(a.history)+1-maxHistory):], event)
	}
}

// History returns the latest HOT and COOLED events, newest first.
func (a *App) History() []*pb.WatchResponse {
	a.mu.Lock()
	defer a.mu.Unlock()
	events := slices.Clone(a.history)
	slices.Reverse(events)
	return events
}
