package hub

import (
	"slices"
	"strings"
	"time"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// newsGap is the least time between two messages that tell the peers of invalidated keys.
// No writer waits for those, but one for each write would compete with what it does wait for.
const newsGap = 5 * time.Millisecond

// invalidatedNews is the hot keys whose invalidations the peers have yet to hear of.
type invalidatedNews struct {
	keys    []string
	pausing bool
}

// publishInvalidated tells the watchers of every node which hot keys were invalidated.
func (a *App) publishInvalidated(keys, prefixes []string) {
	var hot []string
	for _, key := range keys {
		if a.watchers.hot[key] != nil {
			hot = append(hot, key)
		}
	}
	if len(prefixes) > 0 {
		for key := range a.watchers.hot {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				hot = append(hot, key)
			}
		}
	}
	for _, key := range hot {
		a.publish(pb.EventType_EVENT_TYPE_INVALIDATED, key)
	}
	if a.invalidated.keys = append(a.invalidated.keys, hot...); !a.invalidated.pausing {
		a.paceInvalidated()
	}
}

// paceInvalidated tells the peers, and again after each pause, until nothing is left to tell.
func (a *App) paceInvalidated() {
	if a.invalidated.pausing = len(a.invalidated.keys) > 0; !a.invalidated.pausing {
		return
	}
	a.pushInvalidated()
	a.hub.clock.After(newsGap, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.paceInvalidated()
	})
}

func (a *App) pushInvalidated() {
	for page := range pages(a.invalidated.keys) {
		a.hub.Followers.Push(&pb.News{App: a.name, Body: &pb.News_Invalidated{Invalidated: page}})
	}
	a.invalidated.keys = nil
}
