package hotset

import (
	"context"
	"slices"
	"strings"
	"sync"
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

// watchers is guarded by the set's lock, but for its count.
type watchers struct {
	all   []*watcher
	count atomic.Int64
}

type watcher struct {
	wakeUp chan struct{}
	queue  *[]change // nil while it is empty
	// told is the hot set as its reader knows it, if the watcher must start again from the present one.
	told map[string]*Key
}

// change is an event as it waits for a watcher.
type change struct {
	key  *Key
	mode detector.Mode
	kind kind
}

// queues are shared, so that a watcher keeps none between bursts.
var queues = sync.Pool{New: func() any { return new([]change) }}

type kind uint8

const (
	heated  kind = iota
	changed      // its mode
	invalidated
	left
)

func (c change) event() Event {
	if c.kind == left {
		return Event{Key: c.key.name}
	}
	return Event{Key: c.key.name, Hot: true, Mode: c.mode, Invalidated: c.kind == invalidated}
}

// emit tells the watchers of a change that has taken effect.
func (s *Set) emit(k *Key, kind kind) {
	for _, w := range s.watchers.all {
		if w.told != nil {
			continue
		}
		if w.queue == nil {
			w.queue = queues.Get().(*[]change)
			signal.Send(w.wakeUp)
		}
		if *w.queue = append(*w.queue, change{k, k.rule.Mode, kind}); len(*w.queue) > maxWatchQueue {
			w.queue, w.told = nil, s.before(*w.queue)
		}
	}
}

// before returns the hot set as it was before the latest changes.
func (s *Set) before(changes []change) map[string]*Key {
	hot := make(map[string]*Key, s.keys.live)
	for k := range s.keys.all() {
		hot[k.name] = k
	}
	for _, c := range slices.Backward(changes) {
		if delete(hot, c.key.name); c.kind != heated {
			hot[c.key.name] = c.key
		}
	}
	return hot
}

// Watch yields the hot set, and then each change, until ctx ends.
func (s *Set) Watch(ctx context.Context, yield func(Event) bool) {
	w := &watcher{wakeUp: make(chan struct{}, 1), told: map[string]*Key{}}
	s.changeWatchers(func(all []*watcher) []*watcher { return append(all, w) })
	defer s.changeWatchers(func(all []*watcher) []*watcher {
		return slices.DeleteFunc(all, func(other *watcher) bool { return other == w })
	})
	defer context.AfterFunc(ctx, func() { signal.Send(w.wakeUp) })() // which spares each wait a select
	for signal.Send(w.wakeUp); ctx.Err() == nil; {
		<-w.wakeUp
		changes := s.takeChanges(w)
		if changes == nil {
			continue
		}
		for _, c := range *changes {
			if ctx.Err() != nil || !yield(c.event()) {
				return
			}
		}
		clear(*changes)
		*changes = (*changes)[:0]
		queues.Put(changes)
	}
}

func (s *Set) changeWatchers(edit func([]*watcher) []*watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers.all = edit(s.watchers.all)
	s.watchers.count.Store(int64(len(s.watchers.all)))
}

func (s *Set) takeChanges(w *watcher) (queue *[]change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if queue, w.queue = w.queue, nil; w.told == nil {
		return queue
	}
	changes := make([]change, 0, s.keys.live)
	for name, k := range w.told {
		if s.Get(name) == nil {
			changes = append(changes, change{key: k, kind: left})
		}
	}
	for k := range s.keys.all() {
		c := change{k, k.rule.Mode, heated}
		if w.told[k.name] != nil {
			c.kind = invalidated
		}
		changes = append(changes, c)
	}
	w.told = nil
	return &changes
}

// Invalidated tells the watchers which hot keys an invalidation has reached.
func (s *Set) Invalidated(keys, prefixes []string) {
	if s.watchers.count.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		if k := s.Get(key); k != nil {
			s.emit(k, invalidated)
		}
	}
	for _, prefix := range prefixes {
		for k := range s.keys.all() {
			if strings.HasPrefix(k.name, prefix) {
				s.emit(k, invalidated)
			}
		}
	}
}
