package main

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// sameStart is how far an episode's start and its event's may be apart.
const sameStart = time.Second

// watcher joins the streams of successive nodes into one story, in which each
// key turns hot and cools by turns.
type watcher struct {
	// changesOnly leaves out the first hot set, the marks and the invalidations.
	changesOnly bool
	// settleAt is the event by which a new stream must have named a key, or it has cooled.
	settleAt pb.EventType
	tell     func(event) error

	hot     map[string]hotKey
	heard   time.Time // the latest time of any event, by the nodes' clocks
	started bool      // the first hot set is complete
}

type hotKey struct {
	told *pb.WatchResponse
	// until is set while the present stream has yet to name the key. It is the last
	// time at which the key is known to have been hot.
	until time.Time
	ended bool // the history says that it cooled then
}

// newWatcher returns a watcher. A patient one gives a new stream until its first
// heartbeat, since a node that has just started may still be learning the hot set.
func newWatcher(changesOnly, patient bool, tell func(event) error) *watcher {
	w := &watcher{changesOnly: changesOnly, settleAt: pb.EventType_EVENT_TYPE_SYNCED, tell: tell, hot: map[string]hotKey{}}
	if patient {
		w.settleAt = pb.EventType_EVENT_TYPE_HEARTBEAT
	}
	return w
}

// resume comes before each stream. missed has the episodes since the last event, the latest first.
func (w *watcher) resume(missed []*pb.Episode) error {
	lost := w.heard
	for key, known := range w.hot {
		if known.until.IsZero() {
			w.hot[key] = hotKey{told: known.told, until: later(lost, known.told.GetSince().AsTime().Add(sameStart))}
		}
	}
	for _, e := range slices.Backward(missed) {
		if !slices.Contains(e.GetReached(), pb.Measure_MEASURE_READS) {
			continue
		}
		if e.GetStart().AsTime().After(lost) {
			if err := w.handle(hotEventOf(e)); err != nil {
				return err
			}
		}
		key := wire.Key(e)
		if known, ok := w.hot[key]; ok && e.GetEnd() != nil {
			w.hot[key] = hotKey{told: known.told, until: e.GetEnd().AsTime(), ended: true}
		} else if ok {
			w.hot[key] = hotKey{told: known.told, until: lost.Add(clock.Forever)}
		}
	}
	return nil
}

func (w *watcher) handle(news *pb.WatchResponse) error {
	key, at := wire.Key(news), news.GetTime().AsTime()
	w.heard = later(w.heard, at)
	if news.GetType() == w.settleAt {
		if err := w.coolUnnamed(at); err != nil {
			return err
		}
	}
	switch news.GetType() {
	case pb.EventType_EVENT_TYPE_HOT:
		return w.turnHot(key, news)
	case pb.EventType_EVENT_TYPE_COOLED:
		return w.cool(key, at)
	case pb.EventType_EVENT_TYPE_HEARTBEAT:
		return nil
	case pb.EventType_EVENT_TYPE_SYNCED:
		w.started = true
	}
	if w.changesOnly {
		return nil
	}
	return w.tell(newEvent(news, false))
}

func (w *watcher) turnHot(key string, news *pb.WatchResponse) error {
	since := news.GetSince().AsTime()
	if known := w.hot[key]; !known.until.IsZero() && since.After(known.until) && !known.told.GetPinned() && !news.GetPinned() {
		if err := w.cool(key, known.until); err != nil { // it cooled and turned hot again, unheard
			return err
		}
	}
	known, wasHot := w.hot[key]
	if wasHot && known.told.GetMode() == news.GetMode() {
		w.hot[key] = hotKey{told: known.told}
		return nil
	}
	w.hot[key] = hotKey{told: news}
	return w.tellChange(newEvent(news, !wasHot))
}

func (w *watcher) cool(key string, at time.Time) error {
	known, wasHot := w.hot[key]
	if !wasHot {
		return nil
	}
	delete(w.hot, key)
	hot := known.told
	return w.tellChange(newEvent(&pb.WatchResponse{
		Type: pb.EventType_EVENT_TYPE_COOLED, Time: timestamppb.New(at), Key: hot.GetKey(), KeyBytes: hot.GetKeyBytes(),
		Mode: hot.GetMode(), Since: hot.GetSince(), Threshold: hot.GetThreshold(), Window: hot.GetWindow(), Pinned: hot.GetPinned(),
	}, true))
}

func (w *watcher) coolUnnamed(now time.Time) error {
	for _, key := range slices.Sorted(maps.Keys(w.hot)) {
		known, at := w.hot[key], now
		if known.until.IsZero() {
			continue
		}
		if known.ended && !known.told.GetPinned() {
			at = known.until
		}
		if err := w.cool(key, at); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) tellChange(e event) error {
	if w.changesOnly && !w.started {
		return nil
	}
	return w.tell(e)
}

// hotEventOf stands in for the event that began an episode. Its rate is the peak so far.
func hotEventOf(e *pb.Episode) *pb.WatchResponse {
	rule := e.GetRule()
	return &pb.WatchResponse{
		Type: pb.EventType_EVENT_TYPE_HOT, Time: e.GetStart(), Since: e.GetStart(), Key: e.GetKey(), KeyBytes: e.GetKeyBytes(),
		Mode: rule.GetMode(), Threshold: rule.GetThreshold(), Window: rule.GetWindow(),
		Rate: e.GetPeakRate(), Clients: e.GetClients()[:min(len(e.GetClients()), 3)],
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
