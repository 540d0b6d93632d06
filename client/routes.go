package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/ring"
)

// routes says which link each key's reports and invalidations take. It never changes.
type routes struct {
	view   *lease.View
	owners []route    // as view.Owners
	all    []*session // that have delivered their hot set
	// When the client last had any link.
	lastLinked time.Duration
}

// route is the way to one owner.
type route struct {
	session *session      // nil while there is none
	since   time.Duration // when it was last linked or lost
}

func (r *routes) to(key string) route {
	if len(r.owners) == 0 {
		return route{since: r.lastLinked}
	}
	return r.owners[r.view.Table.Owner(ring.Hash(key))]
}

// reroute works out all that follows from the set of links and their views.
func (c *Client) reroute() {
	old := c.routes.Load()
	next := &routes{view: old.view, lastLinked: old.lastLinked}
	var entries []lease.Entry
	for _, n := range c.fleet.nodes {
		if s := n.session; s != nil {
			entries = append(entries, s.view.Nodes...)
			if s.synced {
				next.all = append(next.all, s)
			}
		}
	}
	if len(entries) > 0 {
		c.track(entries)
	}
	if len(old.all)+len(next.all) > 0 {
		next.lastLinked = c.clock.Now()
	}
	if len(next.all) > 0 {
		slices.SortFunc(next.all, func(a, b *session) int { return cmp.Compare(a.id, b.id) })
		next.view = slices.MinFunc(next.all, c.compareViews).view
	}
	for _, id := range next.view.Owners {
		way := route{since: next.lastLinked}
		if n := c.fleet.nodes[id]; n != nil {
			way = route{c.syncedSession(id), n.since}
		}
		next.owners = append(next.owners, way)
	}
	c.routes.Store(next)
	c.chooseRules()
	c.choosePace()

	c.fleet.setReady(len(next.owners) > 0 && !slices.ContainsFunc(next.owners, func(r route) bool {
		return r.session == nil || !r.session.view.Equal(next.view)
	}))
	if len(next.all) == 0 {
		nudge(c.fleet.stranded)
	} else if c.fleet.problem != nil {
		c.fleet.problem = nil
		c.config.Logger.Info("hotkey: reached the cluster", "app", c.config.App)
	}
}

func (c *Client) syncedSession(id string) *session {
	if n := c.fleet.nodes[id]; n != nil && n.session != nil && n.session.synced {
		return n.session
	}
	return nil
}

// compareViews prefers, while nodes disagree, the view with the fewest owners
// out of reach, and then the one with the most owners.
func (c *Client) compareViews(a, b *session) int {
	unreachable := func(view *lease.View) (count int) {
		for _, id := range view.Owners {
			if c.syncedSession(id) == nil {
				count++
			}
		}
		return count
	}
	return cmp.Or(cmp.Compare(unreachable(a.view), unreachable(b.view)), cmp.Compare(len(b.view.Owners), len(a.view.Owners)))
}
