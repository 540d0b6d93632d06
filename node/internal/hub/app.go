package hub

import (
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/node/internal/directory"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/totals"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// App is one app on one node.
//
// Each change is made and queued on the links under one lock, so every client
// sees views, hot keys and invalidations in the order that they happened.
type App struct {
	hub      *Hub
	name     string
	users    atomic.Int64
	lastUsed atomic.Int64
	reported atomic.Bool
	reads    atomic.Uint64
	// invalidations numbers them. It changes under the lock.
	invalidations atomic.Uint64

	mu sync.Mutex
	position
	moved time.Duration // when the position last changed
	// A hot key is in the detector if this node owns it, and else among the copies.
	detector *detector.Detector
	copies   map[string]hotCopy
	panel    *detector.Panel // the detector, and those of writes and bytes
	episodes *episode.Tracker
	traffic  totals.Counts // but for its reads
	series   totals.Series

	configured bool
	rules      *pb.RuleSet
	pins       []*pb.KeyPin
	pinned     map[string]time.Time // this node's keys whose pins are in force, and since when
	pinsDue    time.Time            // when the next pin starts or ends

	links         map[*Link]struct{}
	hotMessages   iter.Seq[*pb.Down] // the hot set for new links, or nil if it has changed
	downlinks     outbox.Group[*pb.Down]
	watchingLinks map[*Link]struct{} // that want every invalidation of a hot key
	shortLinks    map[*Link]struct{} // that have a short lease
	directory     *directory.Directory[*Link]
	demand        map[string]*demand
	pacing        pacing

	watchers    watchers
	invalidated invalidatedNews
	reviewDue   time.Duration // of the links and watchers
}

func newApp(h *Hub, name string, at position) *App {
	a := &App{
		hub: h, name: name, rules: &pb.RuleSet{},
		detector: detector.New(h.table, name, detector.BuiltIn()),
		copies:   map[string]hotCopy{}, links: map[*Link]struct{}{}, demand: map[string]*demand{},
		watchingLinks: map[*Link]struct{}{}, shortLinks: map[*Link]struct{}{}, directory: directory.New[*Link](name, h.holds),
		watchers: watchers{hot: map[string]*pb.WatchResponse{}},
	}
	a.pacing = pacing{calm: calmInterval(detector.BuiltIn()), awaited: map[string]time.Duration{}}
	a.panel = detector.NewPanel(a.detector)
	a.episodes = episode.NewTracker(episode.Config{App: name, Panel: a.panel, Places: h.tracked, Wall: h.wall})
	a.move(at)
	return a
}

// Release ends the use of an app that Open began.
func (a *App) Release() {
	a.lastUsed.Store(int64(a.now()))
	a.users.Add(-1)
}

func (a *App) now() time.Duration { return a.hub.clock.Now() }

func (a *App) owns(key string) bool { return a.own.Has(ring.Hash(key)) }

func (a *App) foreign(key string) bool { return !a.owns(key) }

func (a *App) idle(unusedFor time.Duration) bool {
	if a.users.Load() > 0 || a.now()-time.Duration(a.lastUsed.Load()) < unusedFor {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// Its charts keep an app only while no other needs the place.
	return !a.configured && a.detector.Len()+len(a.copies) == 0 && a.episodes.Idle() && (unusedFor == 0 || !a.series.Eventful())
}

// announce tells everyone about the changes of this node's own keys.
func (a *App) announce(changes []detector.Change) {
	var run []string // of changes in the same direction
	for i, change := range changes {
		a.episodes.Changed(a.now(), change.Key, a.watchers.heatedAt(change.Key))
		if !change.Hot {
			a.publish(pb.EventType_EVENT_TYPE_COOLED, change.Key)
		} else if _, wasHot := a.copies[change.Key]; wasHot {
			delete(a.copies, change.Key)
		} else {
			a.publishHot(change.Key, a.onset(change.Key))
		}
		run = append(run, change.Key)
		if i+1 < len(changes) && changes[i+1].Hot == change.Hot {
			continue
		}
		if change.Hot {
			a.pushHot(run)
		} else {
			a.pushCooled(run)
		}
		run = run[:0]
	}
}

func (a *App) pushHot(keys []string) {
	for page := range hotPages(keys, a.detector.IsPinned) {
		a.hotMessages = nil
		a.downlinks.Push(&pb.Down{Body: &pb.Down_Hot{Hot: page}})
	}
	a.hub.Followers.Stream(a.hotNews(keys))
}

func (a *App) pushCooled(keys []string) {
	a.pushInvalidated() // which happened while they were hot
	for page := range pages(keys) {
		a.hotMessages = nil
		a.downlinks.PushLater(&pb.Down{Body: &pb.Down_Cooled{Cooled: page}})
		a.hub.Followers.Push(&pb.News{App: a.name, Body: &pb.News_Cooled{Cooled: page}})
	}
}

// move takes a new position: it hands over the hot keys that this node has
// lost, and adopts those that it has gained.
func (a *App) move(to position) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if to.message != nil {
		a.downlinks.Push(to.message)
	}
	a.position, a.moved, a.hotMessages = to, a.now(), nil
	if !to.serving {
		a.downlinks.Close(ErrNotServing)
		a.watchers.queues.Close(ErrNotServing)
	}
	a.detector.SetMaxHot(int(math.Ceil(float64(a.hub.config.MaxHot) * to.share)))
	a.record(a.episodes.Release(a.now(), a.foreign))
	a.panel.Release(a.foreign)

	// A pin that changes hands does not cool its key.
	for key := range a.pinned {
		if a.foreign(key) {
			a.copies[key] = hotCopy{pinned: true}
		}
	}
	var own []detector.Change
	var lost []string
	for _, change := range a.repin() {
		if a.owns(change.Key) {
			own = append(own, change)
		} else {
			lost = append(lost, change.Key)
		}
	}
	a.announce(own)
	for _, key := range a.detector.Release(a.foreign) {
		lost, a.copies[key] = append(lost, key), hotCopy{}
	}
	a.orphan(lost)
	a.adopt(a.copiesFrom(func(hotCopy) bool { return true }))
}

func (a *App) configure(rules *pb.RuleSet, compiled *detector.Rules, pins []*pb.KeyPin) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.configured, a.rules, a.pins, a.pacing.calm = true, rules, pins, calmInterval(compiled)
	a.downlinks.Push(&pb.Down{Body: &pb.Down_Rules{Rules: rules}})
	changes := a.detector.SetRules(a.now(), compiled)
	a.panel.FollowRules(a.now())
	a.announce(changes)
	a.announce(a.repin())
	a.publishModes()
}

func (a *App) tick(wholeSecond bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if !a.pinsDue.IsZero() && !time.Now().Before(a.pinsDue) {
		a.announce(a.repin())
	}
	a.announce(a.detector.Cool(now))
	a.reviewReaders(now)
	a.repace(now)
	if wholeSecond {
		a.announce(a.detector.Sweep(now))
		a.hotMessages = nil // it is worth its memory only while clients crowd in
		a.expireOrphans(now)
		a.panel.Sweep(now)
		a.record(a.episodes.Sweep(now))
	}
	a.series.Sample(time.Now(), a.counts(), a.detector.Len()+len(a.copies))
}
