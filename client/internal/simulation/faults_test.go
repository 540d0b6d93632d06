package simulation

import (
	"slices"
	"time"
)

// faults each begin something that ends by itself within d.
var faults = []func(w *world, d time.Duration){
	partition, partition, oneWayCut, lag, resetLink, pauseAnyone, wrongGossip, crash, stop, loseDisk, join, removeNode,
}

func (w *world) hosts() (hosts []string) {
	for _, s := range w.sites {
		hosts = append(hosts, s.name)
	}
	for _, c := range w.clients {
		hosts = append(hosts, c.host)
	}
	return hosts
}

func (w *world) anyNode() *node {
	var nodes []*node
	for _, s := range w.sites {
		if s.node != nil {
			nodes = append(nodes, s.node)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return pick(w, nodes)
}

// partition parts some hosts from some others, with a third group that reaches both.
func partition(w *world, d time.Duration) {
	var sides [3][]string
	for _, host := range w.hosts() {
		side := w.random.IntN(5) / 2
		sides[side] = append(sides[side], host)
	}
	for _, host := range sides[0] {
		w.after(d, w.cut(between(host, sides[1]...)...))
	}
}

func oneWayCut(w *world, d time.Duration) {
	w.after(d, w.cut(route{pick(w, w.hosts()), pick(w, w.hosts())}))
}

func lag(w *world, d time.Duration) {
	r, by := route{pick(w, w.hosts()), pick(w, w.hosts())}, w.between(0, pick(w, []time.Duration{50 * ms, 2 * time.Second}))
	w.lags[r] += by
	w.after(d, func() { w.lags[r] -= by })
}

func resetLink(w *world, _ time.Duration) {
	if c := pick(w, w.clients); len(c.links) > 0 {
		pick(w, c.links).reset(w.chance(0.5))
	}
}

func pauseAnyone(w *world, d time.Duration) {
	if n := w.anyNode(); n != nil && w.chance(0.5) {
		n.pause(d)
	} else {
		pick(w, w.clients).pause(d)
	}
}

// stutter pauses a client again and again, never for long enough to lose a link.
func stutter(w *world, d time.Duration) {
	c := pick(w, w.clients)
	for at := time.Duration(0); at < d; at += w.between(750*ms, 900*ms) {
		w.after(at, func() {
			if c.pausedUntil < w.now-100*ms {
				c.pause(w.between(20*ms, 600*ms))
			}
		})
	}
}

func wrongGossip(w *world, d time.Duration) {
	if n := w.anyNode(); n != nil {
		name := pick(w, w.sites).name
		n.suspects[name]++
		w.after(d, func() { n.suspects[name]-- })
	}
}

func (s *site) restartAfter(d time.Duration) {
	s.w.after(d, func() {
		if s.node == nil && !s.retired {
			s.start()
		}
	})
}

func crash(w *world, d time.Duration) {
	if n := w.anyNode(); n != nil {
		n.site.crash(w.chance(0.5))
		n.site.restartAfter(d)
	}
}

func stop(w *world, d time.Duration) {
	if n := w.anyNode(); n != nil {
		n.site.stop()
		n.site.restartAfter(d)
	}
}

// dispensable keeps to the assumption that a disk which is lost had passed on the
// nodes that it knew. It also leaves an admitted node to take the others in.
func (s *site) dispensable() bool {
	others := 0
	for _, other := range s.w.sites {
		if other == s || other.retired {
			continue
		}
		others++
		for id, entry := range s.disk.Roster {
			if known, ok := other.disk.Roster[id]; !ok || known.Retired != entry.Retired || !other.disk.Admitted {
				return false
			}
		}
	}
	return others > 0
}

func loseDisk(w *world, d time.Duration) {
	if n := w.anyNode(); n != nil && n.site.dispensable() {
		n.site.crash(w.chance(0.5))
		n.site.replaceDisk()
		n.site.restartAfter(d)
	}
}

func join(w *world, _ time.Duration) {
	if len(w.sites) < 5 {
		w.addSite(100)
	}
}

// removeNode ends a node for good, and later has an operator declare it gone.
func removeNode(w *world, d time.Duration) {
	n := w.anyNode()
	if n == nil || !n.site.dispensable() {
		return
	}
	n.site.crash(w.chance(0.5))
	n.site.retired = true
	var forget func()
	forget = func() {
		if other := w.anyNode(); other != nil && other.serving && !slices.Contains(other.view.Owners, n.id) && other.pausedUntil < w.now {
			other.step(func() { other.member.Forget(n.host); other.commit() })
		} else {
			w.after(time.Second, forget)
		}
	}
	w.after(d, forget)
}
