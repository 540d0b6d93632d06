package hub

import (
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// invalidation is one that has been pushed, and waits for its links.
type invalidation struct {
	id       uint64
	deadline time.Duration
	waiting  int
	done     func()
}

// Invalidate drops keys, which must fit in one message, from the caches of all
// linked clients but sender, which may be nil. Unless it returns an error, it
// calls done once each client has applied that or lost its link. done must not block.
//
// The owner of a key knows whether anyone can have cached it. Any other node of
// the roster can stand in for the owner, by assuming so.
func (a *App) Invalidate(keys, prefixes []string, sender *Link, done func()) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving {
		return ErrNotServing
	}
	a.hub.totals.invalidations.Add(uint64(len(keys) + len(prefixes)))
	now := a.now()
	var pushed []string
	for _, key := range keys {
		if a.detector.IsHot(key) || a.cooled.Has(now, key) || a.foreign(key) {
			pushed = append(pushed, key)
		}
	}
	if len(pushed)+len(prefixes) == 0 {
		done()
		return nil
	}
	a.hub.totals.pushedInvalidations.Add(uint64(len(pushed) + len(prefixes)))
	a.publishInvalidated(pushed, prefixes)

	a.invalidations++
	pending := &invalidation{id: a.invalidations, deadline: now + lease.AckTimeout, done: done}
	message := &pb.Down{Body: &pb.Down_Invalidate{Invalidate: &pb.Invalidation{
		Id: pending.id, Keys: wire.Bytes(pushed), Prefixes: wire.Bytes(prefixes),
	}}}
	for l := range a.links {
		if l != sender {
			pending.waiting++
			l.unapplied = append(l.unapplied, pending)
			l.queue.Push(message)
		}
	}
	if pending.waiting == 0 {
		done()
	}
	return nil
}

// Applied records that the client has applied the invalidations up to id.
func (l *Link) Applied(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle(id)
}

func (l *Link) settle(id uint64) {
	for len(l.unapplied) > 0 && l.unapplied[0].id <= id {
		pending := l.unapplied[0]
		l.unapplied[0], l.unapplied = nil, l.unapplied[1:]
		if pending.waiting--; pending.waiting == 0 {
			pending.done()
		}
	}
}

func (a *App) closeSilentLinks(now time.Duration) {
	for l := range a.links {
		if now-l.heard > maxSilence || len(l.unapplied) > 0 && now >= l.unapplied[0].deadline {
			l.queue.Close(errSilent)
			l.settle(a.invalidations)
		}
	}
}

// publishInvalidated tells the watchers of every node which hot keys were invalidated.
func (a *App) publishInvalidated(keys, prefixes []string) {
	hot := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, copied := a.copies[key]
		return !copied && !a.detector.IsHot(key)
	})
	if len(prefixes) > 0 {
		for key := range a.detector.Hot() {
			if hasAnyPrefix(key, prefixes) {
				hot = append(hot, key)
			}
		}
	}
	for _, key := range hot {
		a.publish(pb.EventType_EVENT_TYPE_INVALIDATED, key)
	}
	for page := range pages(hot) {
		a.hub.Followers.Push(&pb.News{App: a.name, Body: &pb.News_Invalidated{Invalidated: page}})
	}
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
