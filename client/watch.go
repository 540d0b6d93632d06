package client

import (
	"context"
	"iter"
	"strings"
)

// maxWatchQueue bounds the events that wait for one watcher.
const maxWatchQueue = 1 << 14

// Event is news about one key.
type Event struct {
	Key string
	// Hot is the key's state after the event.
	Hot bool
	// Invalidated marks a key that was hot and still is, but whose value has changed.
	Invalidated bool
}

type watcher struct {
	wake   chan struct{}
	queue  []Event
	behind bool // it must start again from the hot set
}

// Watch yields the hot set, and then each change, until ctx ends or the client
// closes. A reader that falls far behind skips to the present: it gets the net
// changes, and an invalidation of every key that stayed hot.
func (c *Client) Watch(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		w := &watcher{wake: make(chan struct{}, 1), behind: true}
		c.mu.Lock()
		c.watchers[w] = struct{}{}
		c.mu.Unlock()
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.watchers, w)
		}()
		told := map[string]struct{}{} // the hot set, as the reader knows it
		var events []Event
		for {
			events = c.takeEvents(w, told, events[:0])
			for _, event := range events {
				if event.Hot {
					told[event.Key] = struct{}{}
				} else {
					delete(told, event.Key)
				}
				if ctx.Err() != nil || c.ctx.Err() != nil || !yield(event) {
					return
				}
			}
			select {
			case <-w.wake:
			case <-ctx.Done():
				return
			case <-c.ctx.Done():
				return
			}
		}
	}
}

func (c *Client) takeEvents(w *watcher, told map[string]struct{}, spare []Event) (events []Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	events, w.queue = w.queue, spare
	if !w.behind {
		return events
	}
	w.behind = false
	for key := range told {
		if !c.IsHot(key) {
			events = append(events, Event{Key: key})
		}
	}
	for _, h := range c.hotList {
		_, known := told[h.key]
		events = append(events, Event{Key: h.key, Hot: true, Invalidated: known})
	}
	return events
}

func (c *Client) emit(event Event) {
	for w := range c.watchers {
		if len(w.queue) >= maxWatchQueue {
			w.queue, w.behind = nil, true
		}
		if w.behind {
			continue
		}
		if w.queue = append(w.queue, event); len(w.queue) == 1 {
			nudge(w.wake)
		}
	}
}

func (c *Client) emitInvalidated(keys, prefixes []string) {
	if len(c.watchers) == 0 {
		return
	}
	for _, key := range keys {
		if c.IsHot(key) {
			c.emit(Event{Key: key, Hot: true, Invalidated: true})
		}
	}
	for _, prefix := range prefixes {
		for _, h := range c.hotList {
			if strings.HasPrefix(h.key, prefix) {
				c.emit(Event{Key: h.key, Hot: true, Invalidated: true})
			}
		}
	}
}
