package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
)

// Router takes what each node says about the cluster, and works out the Routes.
// It is passive, and calls nothing while it holds its lock.
type Router struct {
	clock     clock.Clock
	routes    atomic.Pointer[Routes]
	everReady chan struct{}
	awaits    chan struct{}

	mu    sync.Mutex
	said  map[*Link]*said          // by the links that have shown a view
	since map[string]time.Duration // when each node was last linked or lost
	ready chan struct{}            // closed while the routes are ready
}

// said is what a node has said on one link.
type said struct {
	view         *lease.View
	rules        *detector.Rules
	rulesVersion uint64
	pace         Pace
	synced       bool // it has delivered its hot set
}

// NewRouter returns a router with no links, and rules to go by until a node has sent some.
func NewRouter(at clock.Clock, rules *detector.Rules) *Router {
	r := &Router{
		clock: at, everReady: make(chan struct{}), ready: make(chan struct{}), awaits: make(chan struct{}, 1),
		said: map[*Link]*said{}, since: map[string]time.Duration{},
	}
	r.routes.Store(&Routes{View: &lease.View{}, Rules: rules, Pace: Pace{Clients: 1, Interval: 100 * time.Millisecond, EarlyGap: 25 * time.Millisecond}})
	return r
}

// Routes returns the present routes.
func (r *Router) Routes() *Routes { return r.routes.Load() }

// Ready is closed once the routes are ready.
func (r *Router) Ready() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ready
}

// EverReady is closed once they have been.
func (r *Router) EverReady() <-chan struct{} { return r.everReady }

// Show records a node's view, which must be the first that it says.
func (r *Router) Show(link *Link, view *lease.View) {
	r.update(link, func(s *said) { s.view = view })
}

// SetRules records a node's rules.
func (r *Router) SetRules(link *Link, rules *detector.Rules, version uint64) {
	r.update(link, func(s *said) { s.rules, s.rulesVersion = rules, version })
}

// SetPace records a node's pace.
func (r *Router) SetPace(link *Link, pace Pace) {
	r.update(link, func(s *said) { s.pace = pace })
	if len(pace.Awaited) > 0 {
		signal.Send(r.awaits)
	}
}

// Awaits has a signal once a node has named keys that it awaits, whose reads may be unsent.
func (r *Router) Awaits() <-chan struct{} { return r.awaits }

// Synced records that a node has delivered its hot set.
func (r *Router) Synced(link *Link) {
	r.update(link, func(s *said) { s.synced, r.since[link.ID] = true, r.clock.Now() })
}

// Remove records that a link has ended.
func (r *Router) Remove(link *Link) {
	r.update(link, func(s *said) {
		if delete(r.said, link); s.synced {
			r.since[link.ID] = r.clock.Now()
		}
	})
}

func (r *Router) update(link *Link, change func(*said)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.said[link] == nil {
		r.said[link] = &said{}
	}
	change(r.said[link])

	old := r.Routes()
	next := r.reroute(old)
	r.routes.Store(next)
	switch {
	case next.Ready == old.Ready:
	case next.Ready:
		if close(r.ready); !signal.Closed(r.everReady) {
			close(r.everReady)
		}
	default:
		r.ready = make(chan struct{})
	}
}

func (r *Router) reroute(old *Routes) *Routes {
	now := r.clock.Now()
	next := &Routes{View: old.View, Rules: old.Rules, Pace: old.Pace, lastLinked: old.lastLinked, lastLoss: old.lastLoss}
	links := slices.SortedFunc(maps.Keys(r.said), func(a, b *Link) int { return cmp.Compare(a.ID, b.ID) })
	for _, link := range links {
		if next.Roster = append(next.Roster, r.said[link].view.Nodes...); r.said[link].synced {
			next.Links = append(next.Links, link)
		}
	}
	if len(old.Links)+len(next.Links) > 0 {
		next.lastLinked = now
	}
	if len(next.Links) < len(old.Links) {
		next.lastLoss = now
	}
	r.chooseView(next)
	r.chooseRulesAndPace(next, links)

	next.Ready = len(next.View.Owners) > 0
	for _, id := range next.View.Owners {
		if _, known := r.since[id]; !known {
			r.since[id] = now
		}
		route := Route{Link: next.link(id), Since: r.since[id]}
		if route.Link != nil {
			route.Run = RunOf(id, r.said[route.Link].view)
		}
		next.Owners = append(next.Owners, route)
		next.Ready = next.Ready && route.Link != nil && r.said[route.Link].view.Equal(next.View)
	}
	maps.DeleteFunc(r.since, func(id string, _ time.Duration) bool { return next.View.Node(id).ID == "" })
	return next
}

// RunOf returns the run of a node, by its own view.
func RunOf(id string, view *lease.View) Run { return Run{id, view.Node(id).Generation} }

// chooseView prefers, while nodes disagree, the view with the fewest owners out
// of reach, and then the one with the most owners.
func (r *Router) chooseView(next *Routes) {
	if len(next.Links) == 0 {
		return
	}
	unreachable := func(view *lease.View) (count int) {
		for _, id := range view.Owners {
			if next.link(id) == nil {
				count++
			}
		}
		return count
	}
	next.View = r.said[slices.MinFunc(next.Links, func(a, b *Link) int {
		x, y := r.said[a].view, r.said[b].view
		return cmp.Or(cmp.Compare(unreachable(x), unreachable(y)), cmp.Compare(len(y.Owners), len(x.Owners)))
	})].view
}

// chooseRulesAndPace takes the newest rules, and the pace of the node with the
// most clients: one that has just started, or that few can reach, knows only a
// part of the fleet. Every linked node's awaited keys count.
func (r *Router) chooseRulesAndPace(next *Routes, links []*Link) {
	var newest, fullest said
	var awaited []uint64
	for _, link := range links {
		s := r.said[link]
		if s.rules != nil && s.rulesVersion >= newest.rulesVersion {
			newest = *s
		}
		if s.pace.Clients > fullest.pace.Clients {
			fullest = *s
		}
		awaited = append(awaited, s.pace.Awaited...)
	}
	if newest.rules != nil && newest.rules != next.Rules && !slices.Equal(newest.rules.List(), next.Rules.List()) {
		next.Rules = newest.rules
	}
	if fullest.pace.Clients > 0 {
		next.Pace = fullest.pace
	}
	next.Pace.Awaited = awaited
}
