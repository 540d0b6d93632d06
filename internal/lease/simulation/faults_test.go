package simulation

import "time"

const longestFault = 12 * time.Second

// A fault begins when it is called, lasts for d, and may return what ends it.
type fault func(w *world, d time.Duration) (end func())

var faults = []fault{
	delay, congest, cutOneWay, cutPeers, isolate, split, reset, pauseNode, pauseClient, misleadGossip,
	crash, wipe, join, leave, restart, forget, strand, strand,
}

func (w *world) planFaults() {
	// Short spans pile faults on each other, and long ones leave calm between them.
	span := w.upTo(faultsEnd - faultsBegin)
	for range 1 + w.IntN(20) {
		w.after(faultsBegin+w.upTo(span), func() {
			d := w.upTo(longestFault)
			w.faults++
			w.disturb()
			if end := pick(w, faults)(w, d); end != nil {
				w.ongoing++
				w.after(d, func() { end(); w.ongoing--; w.disturb() })
			}
		})
	}
	w.after(faultsEnd, func() { w.repeat(500*ms, w.repair) })
}

// repair is the operator: a missing node is started, or forgotten if its disk is lost.
func (w *world) repair() {
	running := w.running()
	if len(running) < expect {
		pick(w, w.machines[:]).start()
	}
	for _, n := range running {
		for _, entry := range n.view.Nodes {
			if m := w.machineOf(entry.Name); m.disk.ID == "" {
				n.forget(m)
			} else {
				m.start()
			}
		}
	}
}

func (n *node) forget(m *machine) {
	if m.disk.ID == "" && !n.paused() && n.member.Forget(m.name) {
		n.commit()
	}
}

// impair counts a fault on the chosen paths, until its end.
func impair(paths *[hosts][hosts]int, chosen func(from, to int) bool) (end func()) {
	add := func(n int) {
		for from := range hosts {
			for to := range hosts {
				if chosen(from, to) {
					paths[from][to] += n
				}
			}
		}
	}
	add(1)
	return func() { add(-1) }
}

func (w *world) someHosts() func(host int) bool {
	set := w.Uint64()
	return func(host int) bool { return set>>host&1 == 1 }
}

func delay(w *world, _ time.Duration) func() {
	senders, receivers := w.someHosts(), w.someHosts()
	return impair(&w.slow, func(from, to int) bool { return senders(from) && receivers(to) })
}

func cutOneWay(w *world, _ time.Duration) func() {
	senders, receivers := w.someHosts(), w.someHosts()
	return impair(&w.cut, func(from, to int) bool { return senders(from) && receivers(to) })
}

func cutPeers(w *world, _ time.Duration) func() {
	sender := w.IntN(machines)
	return impair(&w.unseen, func(from, to int) bool { return from == sender && to < machines })
}

// congest slows one client's downlinks to a trickle, or stalls them, while its pings go on.
func congest(w *world, _ time.Duration) func() {
	links := pick(w, w.clients[:]).links
	set := func(congestion float64) {
		for _, l := range links {
			if l != nil {
				l.down.congestion = congestion
			}
		}
	}
	set(pick(w, []float64{0.85, 1}))
	return func() { set(0) }
}

func isolate(w *world, _ time.Duration) func() {
	host := w.IntN(hosts)
	return impair(&w.cut, func(from, to int) bool { return from == host || to == host })
}

func split(w *world, _ time.Duration) func() {
	side := w.someHosts()
	return impair(&w.cut, func(from, to int) bool { return side(from) != side(to) })
}

func reset(w *world, _ time.Duration) func() {
	for _, n := range w.running() {
		for _, l := range n.links {
			if w.chance(0.3) {
				l.reset()
			}
		}
		if peer := pick(w, n.peers[:]); peer != nil {
			peer.broken = true
		}
	}
	return nil
}

func (p *process) pause(d time.Duration) func() {
	p.wakeAt = max(p.wakeAt, p.now+d)
	return func() {}
}

func pauseNode(w *world, d time.Duration) func() {
	if n := pick(w, w.machines[:]).node; n != nil {
		return n.pause(d)
	}
	return nil
}

func pauseClient(w *world, d time.Duration) func() { return pick(w, w.clients[:]).pause(d) }

func misleadGossip(w *world, _ time.Duration) func() {
	n, about := pick(w, w.machines[:]).node, w.IntN(machines)
	if n == nil {
		return nil
	}
	n.doubting[about]++
	return func() { n.doubting[about]-- }
}

func crash(w *world, _ time.Duration) func() {
	m := pick(w, w.machines[:])
	m.crash()
	return m.start
}

func wipe(w *world, _ time.Duration) func() {
	m := pick(w, w.machines[:])
	m.loseDisk()
	return m.start
}

func join(w *world, _ time.Duration) func() {
	pick(w, w.machines[:]).start()
	return nil
}

func leave(w *world, _ time.Duration) func() {
	pick(w, w.machines[:]).leave()
	return nil
}

func restart(w *world, _ time.Duration) func() {
	m := pick(w, w.machines[:])
	m.leave()
	return m.start
}

// strand changes the membership on the far side of a partition as it forms.
// Independent faults seldom line up like that, and the roster exists for it.
func strand(w *world, _ time.Duration) func() {
	far := w.someHosts()
	for _, m := range w.machines {
		if !far(m.host) {
			continue
		}
		switch {
		case m.node == nil:
			w.after(w.upTo(time.Second), m.start)
		case w.chance(0.7):
			m.leave()
			w.after(2*time.Second+w.upTo(4*time.Second), m.start)
		default:
			w.after(w.upTo(3*time.Second), func() {
				m.loseDisk()
				for _, n := range w.running() {
					n.forget(m)
				}
			})
		}
	}
	w.ongoing++
	w.after(w.upTo(500*ms), func() {
		paths, bothWays := &w.unseen, w.chance(0.6)
		if bothWays {
			paths = &w.cut
		}
		heal := impair(paths, func(from, to int) bool {
			return max(from, to) < machines && far(from) != far(to) && (bothWays || far(from))
		})
		w.after(longestFault, func() { heal(); w.ongoing--; w.disturb() })
	})
	return nil
}

func forget(w *world, _ time.Duration) func() {
	m := pick(w, w.machines[:])
	if !m.loseDisk() {
		return nil
	}
	return func() {
		if n := pick(w, w.machines[:]).node; n != nil {
			n.forget(m)
		}
	}
}
