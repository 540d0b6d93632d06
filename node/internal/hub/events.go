package hub

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// How many HOT and COOLED events are kept, and how many of those pins may take from others.
const maxEvents, maxPinEvents = 100, 20

// onset describes one of this node's keys that has just turned hot.
func (a *App) onset(key string) *pb.Onset {
	onset := &pb.Onset{Since: timestamppb.Now()}
	onset.Rate, onset.Clients = a.episodes.Onset(a.now(), key)
	if since := a.episodes.Status(key).HotSince; !since.IsZero() {
		onset.Since = timestamppb.New(since)
	} else if since, onset.Pinned = a.pinned[key]; onset.GetPinned() && since.Before(time.Now()) {
		onset.Since = timestamppb.New(since)
	}
	return onset
}

func onsetOf(event *pb.WatchResponse) *pb.Onset {
	return &pb.Onset{Since: event.GetSince(), Rate: event.GetRate(), Clients: event.GetClients(), Pinned: event.GetPinned()}
}

// onsets returns a function that gives the onsets for any page of these keys, and needs no lock.
func (w *watchers) onsets(keys []string) func(page *pb.Keys) []*pb.Onset {
	events := make(map[string]*pb.WatchResponse, len(keys))
	for _, key := range keys {
		events[key] = w.hot[key]
	}
	return func(page *pb.Keys) (onsets []*pb.Onset) {
		keys, _ := wire.UnpackKeys(page)
		for _, key := range keys {
			onsets = append(onsets, onsetOf(events[key]))
		}
		return onsets
	}
}

// heatedAt returns when its reads made a key hot, if the cluster has it as hot by them.
func (w *watchers) heatedAt(key string) time.Time {
	if event := w.hot[key]; event != nil && !event.GetPinned() {
		return event.GetSince().AsTime()
	}
	return time.Time{}
}

func (a *App) keyEvent(kind pb.EventType, key string) *pb.WatchResponse {
	event, rule := newEvent(kind, key), a.detector.Rules().Match(key)
	if event.Mode = wire.EncodeMode(rule.Mode); kind != pb.EventType_EVENT_TYPE_INVALIDATED {
		event.Threshold, event.Window = rule.Threshold, durationpb.New(rule.Window)
		event.Since, event.Pinned = a.watchers.hot[key].GetSince(), a.watchers.hot[key].GetPinned()
	}
	return event
}

func (a *App) hotEvent(key string, onset *pb.Onset) *pb.WatchResponse {
	event := a.keyEvent(pb.EventType_EVENT_TYPE_HOT, key)
	event.Time, event.Since, event.Pinned = onset.GetSince(), onset.GetSince(), onset.GetPinned()
	event.Rate, event.Clients = onset.GetRate(), onset.GetClients()
	return event
}

func (a *App) publishHot(key string, onset *pb.Onset) {
	a.watchers.publish(key, a.hotEvent(key, onset))
}

// publish tells the watchers that a key has cooled, or was invalidated.
func (a *App) publish(kind pb.EventType, key string) { a.watchers.publish(key, a.keyEvent(kind, key)) }

// publishModes repeats HOT for the keys to which new rules give another mode.
func (a *App) publishModes() {
	for key, told := range a.watchers.hot {
		if told.GetMode() != wire.EncodeMode(a.detector.Rules().Match(key).Mode) {
			event := a.hotEvent(key, onsetOf(told))
			event.Time = timestamppb.Now()
			a.watchers.publish(key, event)
		}
	}
}

func (w *watchers) publish(key string, event *pb.WatchResponse) {
	w.queues.Push(event)
	switch event.GetType() {
	case pb.EventType_EVENT_TYPE_HOT:
		w.hot[key] = event
	case pb.EventType_EVENT_TYPE_COOLED:
		delete(w.hot, key)
	default:
		return
	}
	if w.latest = append(w.latest, event); len(w.latest) > maxEvents {
		w.dropEvent()
	}
}

// dropEvent drops the oldest event, or the oldest of a pin if those are too many.
func (w *watchers) dropEvent() {
	oldest, pins := 0, 0
	for _, event := range w.latest {
		if event.GetPinned() {
			pins++
		}
	}
	if pins > maxPinEvents {
		oldest = slices.IndexFunc(w.latest, (*pb.WatchResponse).GetPinned)
	}
	w.latest = slices.Delete(w.latest, oldest, oldest+1)
}

// Events returns the latest HOT and COOLED events, newest first.
func (a *App) Events() []*pb.WatchResponse {
	a.mu.Lock()
	defer a.mu.Unlock()
	events := slices.Clone(a.watchers.latest)
	slices.Reverse(events)
	// A node that starts hears of the hot keys in no order.
	slices.SortStableFunc(events, func(a, b *pb.WatchResponse) int {
		return b.GetTime().AsTime().Truncate(time.Millisecond).Compare(a.GetTime().AsTime().Truncate(time.Millisecond))
	})
	return events
}
