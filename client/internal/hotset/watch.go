package hotset

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/signal"
)

// maxWatchQueue bounds the events that wait for one watcher.
const maxWatchQueue = 1 << 14

// Event has the fields of client.Event.
type Event struct {
	Key         string
	Hot         bool
	Mode        detector.Mode
	Invalidated bool
}

func (k *Key) event() Event { return Event{Key: k.name, Hot: true, Mode: k.rule.Mode} }

// watchers is guarded by the set's lock, but for its count.
type watchers struct {
	all   map[*watcher]struct{}
	count atomic.Int64
}

type watcher struct {
	wakeUp chan struct{}
	queue  []Event
	behind bool // it must start again from the hot set
}

func (ws *watchers) emit(event Event) {
	for w := range ws.all {
		if len(w.queue) >= maxWatchQueue {
			w.queue, w.behind = nil, true
		}
		if w.behind {
			continue
		}
		if w.queue = append(w.queue, event); len(w.queue) == 1 {
			signal.Send(w.wakeUp)
		}
	}
}

// Watch yields the hot set, and then each change, until ctx ends.
func (s *Set) Watch(ctx context.Context, yield func(Event) bool) {
	w := &watcher{wakeUp: make(chan struct{}, 1), behind: true}
	s.changeWatchers(func(all map[*watcher]struct{}) { all[w] = struct{}{} })
	defer s.changeWatchers(func(all map[*watcher]struct{}) { delete(all, w) })
	told := map[string]struct{}{} // the hot set, as the reader knows it
	var events []Event
	for ok := true; ok; ok = signal.Wait(ctx, w.wakeUp) {
		events = s.takeEvents(w, told, events[:0])
		for _, event := range events {
			if event.Hot {
				told[event.Key] = struct{}{}
			} else {
				delete(told, event.Key)
			}
			if ctx.Err() != nil || !yield(event) {
				return
			}
		}
	}
}

func (s *Set) changeWatchers(change func(map[*watcher]struct{})) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers.all == nil {
		s.watchers.all = map[*watcher]struct{}{}
	}
	change(s.watchers.all)
	s.watchers.count.Store(int64(len(s.watchers.all)))
}

func (s *Set) takeEvents(w *watcher, told map[string]struct{}, spare []Event) (events []Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	events, w.queue = w.queue, spare
	if !w.behind {
		return events
	}
	w.behind = false
	for key := range told {
		if s.keys.Get(key) == nil {
			events = append(events, Event{Key: key})
		}
	}
	for k := range s.keys.All() {
		event := k.event()
		_, event.Invalidated = told[k.name]
		events = append(events, event)
	}
	return events
}

// Invalidated tells the watchers which hot keys an invalidation has reached.
func (s *Set) Invalidated(keys, prefixes []string) {
	if s.watchers.count.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	emit := func(k *Key) {
		event := k.event()
		event.Invalidated = true
		s.watchers.emit(event)
	}
	for _, key := range keys {
		if k := s.keys.Get(key); k != nil {
			emit(k)
		}
	}
	for _, prefix := range prefixes {
		for k := range s.keys.All() {
			if strings.HasPrefix(k.name, prefix) {
				emit(k)
			}
		}
	}
}
