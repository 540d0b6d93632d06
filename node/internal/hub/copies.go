package hub

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// How long a reachable owner has to claim an orphan. A pin needs no handing over.
const orphanLife, pinnedOrphanLife = 10 * time.Second, 2 * time.Second

// hotCopy is this node's copy of a key that is hot on another. It is an orphan
// while no node is known to hold it, and then waits for its owner to adopt it.
type hotCopy struct {
	holder  string
	pinned  bool
	expires time.Duration // for an orphan
}

func newOrphan(now time.Duration, pinned bool) hotCopy {
	if pinned {
		return hotCopy{pinned: true, expires: now + pinnedOrphanLife}
	}
	return hotCopy{expires: now + orphanLife}
}

func (c hotCopy) orphaned() bool { return c.holder == "" }

func pages(keys []string) iter.Seq[*pb.Keys] {
	return hotPages(keys, func(string) bool { return false })
}

// hotPages is pages for hot keys, which are told apart by whether they are pinned.
// It has done with its arguments when it returns, so its pages can be streamed.
func hotPages(keys []string, isPinned func(key string) bool) iter.Seq[*pb.Keys] {
	kinds := map[bool][]string{}
	for _, key := range keys {
		pinned := isPinned(key)
		kinds[pinned] = append(kinds[pinned], key)
	}
	return func(yield func(*pb.Keys) bool) {
		for _, pinned := range []bool{false, true} {
			for page := range wire.Pages(kinds[pinned]) {
				packed := wire.PackKeys(page)
				if packed.Pinned = pinned; !yield(packed) {
					return
				}
			}
		}
	}
}

// hotNews says that this node holds these keys. The result needs no lock.
func (a *App) hotNews(keys []string) iter.Seq[*pb.News] {
	onsets := a.watchers.onsets(keys)
	return outbox.Map(hotPages(keys, a.detector.IsPinned), func(page *pb.Keys) *pb.News {
		return &pb.News{App: a.name, Body: &pb.News_Hot{Hot: page}, Onsets: onsets(page)}
	})
}

// orphanNews offers these copies to their owners. The result needs no lock.
func (a *App) orphanNews(keys []string) iter.Seq[*pb.News] {
	onsets := a.watchers.onsets(keys)
	return outbox.Map(hotPages(keys, a.isPinnedCopy), func(page *pb.Keys) *pb.News {
		return &pb.News{App: a.name, Body: &pb.News_Orphaned{Orphaned: page}, Onsets: onsets(page)}
	})
}

func (a *App) isPinnedCopy(key string) bool { return a.copies[key].pinned }

// Snapshot queues all that a new follower needs to know about hot keys and episodes.
func (h *Hub) Snapshot(follower *outbox.Queue[*pb.News]) {
	for _, a := range h.all() {
		a.mu.Lock()
		follower.Stream(a.episodeNews(a.episodes.Snapshot(a.now())))
		follower.Stream(a.hotNews(slices.Collect(a.detector.Hot())))
		follower.Stream(a.orphanNews(a.copiesFrom(hotCopy.orphaned)))
		a.mu.Unlock()
	}
}

// SetFollowing records whether a peer's news is arriving. When it stops, the
// peer's hot keys become orphans.
func (h *Hub) SetFollowing(peer string, following bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	followed := maps.Clone(*h.followed.Load())
	defer h.followed.Store(&followed)
	if following {
		followed[peer] = true
		return
	}
	delete(followed, peer)
	for _, a := range h.apps {
		a.mu.Lock()
		a.orphan(a.copiesFrom(func(c hotCopy) bool { return c.holder == peer }))
		a.mu.Unlock()
	}
}

// Hear takes in a peer's news about hot keys and episodes.
func (h *Hub) Hear(peer string, news *pb.News) error {
	keys, err := wire.UnpackKeys(cmp.Or(news.GetHot(), news.GetOrphaned(), news.GetCooled(), news.GetInvalidated()))
	if err != nil {
		return err
	}
	onsets := news.GetOnsets()
	if (news.GetHot() != nil || news.GetOrphaned() != nil) && len(onsets) != len(keys) {
		return errors.New("each hot key needs an onset")
	}
	a, err := h.open(news.GetApp(), 4*MaxApps)
	if err != nil {
		return err
	}
	defer a.Release()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch body := news.GetBody().(type) {
	case *pb.News_Hot:
		a.hearHot(peer, keys, onsets, body.Hot.GetPinned())
	case *pb.News_Orphaned:
		a.hearOrphaned(peer, keys, onsets, body.Orphaned.GetPinned())
	case *pb.News_Episodes:
		a.store(body.Episodes.GetEpisodes())
		a.hearEpisodes(body.Episodes.GetEpisodes())
	case *pb.News_Cooled:
		for _, key := range keys {
			if known, ok := a.copies[key]; ok && (known.holder == peer || known.orphaned()) {
				a.dropCopy(strings.Clone(key))
			}
		}
	case *pb.News_Invalidated:
		for _, key := range keys {
			if a.watchers.hot[key] != nil { // its owner's news that it has cooled may have come first
				a.publish(pb.EventType_EVENT_TYPE_INVALIDATED, key)
			}
		}
	}
	return nil
}

func (a *App) hearHot(peer string, keys []string, onsets []*pb.Onset, pinned bool) {
	for i, key := range keys {
		// While views differ two nodes can hold a key. Its owner's word counts.
		if known := a.copies[key]; known.orphaned() || known.holder == peer || known.holder != a.view.Owner(key) {
			a.keepCopy(key, hotCopy{holder: peer, pinned: pinned}, onsets[i])
		}
	}
	a.adopt(keys)
}

func (a *App) hearOrphaned(peer string, keys []string, onsets []*pb.Onset, pinned bool) {
	var held []string
	for i, key := range keys {
		if a.detector.IsHot(key) {
			held = append(held, key)
		} else if known, ok := a.copies[key]; !ok || known.holder == peer {
			a.keepCopy(key, newOrphan(a.now(), pinned), onsets[i])
		}
	}
	if len(held) > 0 {
		a.hub.Followers.Stream(a.hotNews(held))
	}
	a.adopt(keys)
}

func (a *App) keepCopy(key string, c hotCopy, onset *pb.Onset) {
	if a.detector.IsHot(key) {
		return
	}
	key = strings.Clone(key)
	if _, known := a.copies[key]; !known {
		a.publishHot(key, onset)
	} else if !c.orphaned() && !onset.GetSince().AsTime().Equal(a.watchers.hot[key].GetSince().AsTime()) {
		a.watchers.hot[key] = a.hotEvent(key, onset) // this node missed that it cooled in between
	}
	a.copies[key] = c
}

func (a *App) dropCopy(key string) {
	delete(a.copies, key)
	a.publish(pb.EventType_EVENT_TYPE_COOLED, key)
}

func (a *App) copiesFrom(match func(hotCopy) bool) (keys []string) {
	for key, c := range a.copies {
		if match(c) {
			keys = append(keys, key)
		}
	}
	return keys
}

// orphan keeps hot keys that have lost their holder, and offers them to the peers.
func (a *App) orphan(keys []string) {
	for _, key := range keys {
		a.copies[key] = newOrphan(a.now(), a.isPinnedCopy(key))
	}
	if len(keys) > 0 {
		a.hub.Followers.Stream(a.orphanNews(keys))
	}
}

// adopt makes hot here those of the keys that this node owns.
func (a *App) adopt(keys []string) {
	a.announce(a.detector.Adopt(a.now(), slices.DeleteFunc(keys, func(key string) bool { return a.foreign(key) || a.isPinnedCopy(key) })))
}

func (a *App) expireOrphans(now time.Duration) {
	followed := *a.hub.followed.Load()
	for key, c := range a.copies {
		switch {
		case !c.orphaned():
		case !a.owns(key) && !followed[a.view.Owner(key)]:
			a.copies[key] = newOrphan(now, c.pinned)
		case now >= c.expires:
			a.dropCopy(key)
		}
	}
}
