package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/ring"
)

const keyCount = 3

// keys[i] lies in partition i, so that a table needs only keyCount partitions.
var keys = func() (keys [keyCount]string) {
	for i := 0; slices.Contains(keys[:], ""); i++ {
		if partition := ring.PartitionOf(ring.Hash(strconv.Itoa(i))); partition < keyCount {
			keys[partition] = strconv.Itoa(i)
		}
	}
	return keys
}()

// place is a quick ring.Place for those partitions: the highest hash wins each.
func place(names []string) (table ring.Table) {
	if len(names) == 0 {
		return nil
	}
	for _, key := range keys {
		best := 0
		for i, name := range names {
			if ring.Hash(key+name) > ring.Hash(key+names[best]) {
				best = i
			}
		}
		table = append(table, uint32(best))
	}
	return table
}

type node struct {
	*process
	machine *machine
	id      string
	member  *lease.Member
	view    *lease.View
	links   []*link

	alive    [machines]string  // the id that gossip takes to be running there
	doubting [machines]int     // faults that make gossip wrong about that machine
	peers    [machines]*stream // carry this node's standing

	hot    [keyCount]bool
	cooled lease.Cooled
}

func newNode(m *machine) *node {
	n := &node{process: &process{world: m.world, host: m.host}, machine: m, id: m.disk.ID, view: &lease.View{}}
	needed := expect
	if !n.keeps(waitForAdmission) {
		needed = 1
	}
	n.member = lease.Boot(m.disk, lease.Entry{ID: n.id, Name: m.name}, needed)
	n.alive[n.host] = n.id
	n.commit()
	n.ticker(250*ms, n.gossip)
	n.ticker(500*ms, n.detect)
	return n
}

func (n *node) admitted() bool { return n.machine.disk.Admitted }

func (n *node) owns(key int) bool { return n.view.Owner(keys[key]) == n.id }

// commit follows any change: store, queue the view, and only then tell the peers.
func (n *node) commit() {
	standing := n.member.Standing()
	changed := !standing.Equal(n.machine.disk)
	n.machine.disk = standing
	view := lease.NewView(standing.Roster, func(id string) bool { return slices.Contains(n.alive[:], id) }, place)
	if !view.Equal(n.view) {
		n.adopt(view)
	}
	if !n.admitted() {
		n.closeLinks()
	}
	for _, peer := range n.peers {
		if changed && peer != nil {
			n.tell(peer)
		}
	}
}

func (n *node) adopt(view *lease.View) {
	n.disturb()
	n.view = view
	if n.keeps(queueViews) {
		n.broadcast(func(l *link) { l.onView(view) })
	}
	for key, hot := range n.hot {
		if hot && !n.owns(key) {
			n.drop(key)
		}
	}
}

func (n *node) tell(peer *stream) {
	standing := n.machine.disk
	peer.send(func() {
		receiver := n.machines[peer.to.host].node
		receiver.member.Hear(standing)
		receiver.commit()
	})
}

// gossip comes round to the truth about each peer at a pace of its own.
func (n *node) gossip() {
	before := n.alive
	for host, m := range n.machines {
		if host == n.host || n.chance(0.6) {
			continue
		}
		reachable := m.node != nil && !m.node.paused() && n.cut[n.host][host]+n.cut[host][n.host] == 0
		if wrong := n.doubting[host] > 0; reachable == wrong {
			n.alive[host], n.peers[host] = "", nil
			continue
		}
		n.alive[host] = m.disk.ID
		if peer := n.peers[host]; m.node != nil && (peer == nil || peer.broken || peer.to.dead) {
			n.peers[host] = &stream{from: n.process, to: m.node.process}
			n.tell(n.peers[host])
		}
	}
	if n.alive != before {
		n.commit()
	}
}

// detect heats and cools keys by chance, so a moved key is adopted late or never.
func (n *node) detect() {
	n.cooled.Expire(n.now)
	for key, hot := range n.hot {
		switch {
		case !hot && n.owns(key) && n.chance(n.heating):
			n.hot[key] = true
			n.broadcast(func(l *link) { l.onHot(key) })
		case hot && n.chance(n.cooling):
			n.drop(key)
			n.broadcast(func(l *link) { l.onCooled(key) })
		}
	}
}

func (n *node) drop(key int) {
	n.hot[key] = false
	if n.keeps(rememberCooled) {
		n.cooled.Add(n.now, keys[key])
	}
}

// accept opens a link with the view, the hot keys, and the first pong.
func (n *node) accept(l *link, pinged time.Duration) {
	if !n.admitted() {
		l.down.send(l.onBreak)
		return
	}
	n.links = append(n.links, l)
	view := n.view
	l.down.send(func() { l.onView(view) })
	for key, hot := range n.hot {
		if hot {
			l.down.send(func() { l.onHot(key) })
		}
	}
	n.pong(l, pinged)
}

func (n *node) pong(l *link, pinged time.Duration) {
	switch receive := func() { l.onPong(pinged) }; {
	case !slices.Contains(n.links, l):
	case n.keeps(oneQueue) || !l.synced:
		l.down.send(receive)
	default:
		call(n.process, l.client.process, receive)
	}
}

func (n *node) broadcast(receive func(*link)) {
	for _, l := range n.links {
		l.down.send(func() { receive(l) })
	}
}

func (n *node) close(l *link) {
	if i := slices.Index(n.links, l); i >= 0 {
		n.links = slices.Delete(n.links, i, i+1)
		l.down.send(l.onBreak)
	}
}

func (n *node) closeLinks() {
	for len(n.links) > 0 {
		n.close(n.links[0])
	}
}
