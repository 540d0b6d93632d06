package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/node/nodetest/simulated"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

const app = "shop"

// site is a node's name and disk, which outlast its runs.
type site struct {
	w     *world
	name  string
	id    string
	disks int
	disk  lease.Standing
	// expect is 2 for the founders. It is out of reach for later disks, by the
	// assumption that new nodes do not found a second cluster.
	expect  int
	node    *node // nil while it is down
	retired bool
}

// node is one run of a site.
type node struct {
	*process
	site    *site
	id      string
	member  *lease.Member
	hub     *simulated.Hub
	view    *lease.View
	serving bool
	// alive are the peers that gossip holds to be alive, by id, with whether each serves.
	alive map[string]bool
	// suspects are the names that gossip wrongly holds to be dead.
	suspects map[string]int
	streams  map[*node]*pipe
	links    []*connection
}

func (w *world) addSite(expect int) *site {
	s := &site{w: w, name: string(rune('A' + len(w.sites)))}
	s.replaceDisk()
	s.expect = expect
	w.sites = append(w.sites, s)
	s.start()
	return s
}

func (s *site) replaceDisk() {
	s.disks++
	s.id, s.disk, s.expect = fmt.Sprint(s.name, s.disks), lease.Standing{}, 100
}

var rules = &pb.RuleSet{Rules: []*pb.Rule{{Threshold: new(uint32(12)), Window: durationpb.New(time.Second), Hold: durationpb.New(time.Second)}}}

func (s *site) start() {
	n := &node{
		process: s.w.newProcess(s.name), site: s, id: s.id, view: &lease.View{},
		alive: map[string]bool{}, suspects: map[string]int{}, streams: map[*node]*pipe{},
	}
	n.member, n.hub, n.settle = lease.Boot(s.disk, lease.Entry{ID: s.id, Name: s.name}, s.expect), simulated.NewHub(n.process), n.flush
	if err := n.hub.Configure(app, rules, nil); err != nil {
		panic(err)
	}
	s.node = n
	n.commit()
	ticks := 0
	n.every(simulated.TickEvery, simulated.TickEvery, func() { ticks++; n.hub.Tick(ticks) })
	n.every(100*ms, 900*ms, n.gossip)
}

// crash ends a run. Its clients may learn of that at once, or only by its silence.
func (s *site) crash(silently bool) {
	n := s.node
	if n == nil {
		return
	}
	for _, conn := range n.links {
		conn.endAtNode(!silently)
	}
	n.dead, s.node = true, nil
}

// stop is SIGTERM: the node hands over its partitions, and stays in the roster.
func (s *site) stop() {
	if n := s.node; n != nil {
		n.hub.SetView(n.id, n.view, false)
		n.serving = false
		n.flush()
		n.tellPeers()
		s.crash(false)
	}
}

// gossip brings the node's belief up to date, slowly for deaths, and renews its word to its peers.
func (n *node) gossip() {
	w := n.w
	for _, id := range slices.Sorted(maps.Keys(n.alive)) {
		peer := w.running(id)
		if peer == nil || !w.reaches(n.host, peer.host) || peer.pausedUntil > w.now+time.Second {
			if w.chance(0.25) {
				delete(n.alive, id)
			}
		} else if n.suspects[peer.host] > 0 {
			delete(n.alive, id)
		}
	}
	n.commit()
	n.tellPeers()
}

func (n *node) tellPeers() {
	standing, serving := n.site.disk, n.serving
	for _, s := range n.w.sites {
		peer := s.node
		if peer == nil || peer == n || !n.w.reaches(n.host, peer.host) {
			continue
		}
		if n.streams[peer] == nil {
			n.streams[peer] = &pipe{from: n.process, to: peer.process}
		}
		n.streams[peer].send(func() {
			if peer.suspects[n.host] == 0 {
				peer.alive[standing.ID] = serving
				peer.member.Hear(standing)
				peer.commit()
			}
		})
	}
}

// commit keeps the order that lease.Member asks for: the disk, the links, the peers.
func (n *node) commit() {
	standing := n.member.Standing()
	changed := !standing.Equal(n.site.disk)
	n.site.disk = standing
	view := lease.NewView(standing.Roster, func(id string) bool { return id == n.id && standing.Admitted || n.alive[id] }, place)
	if n.serving != standing.Admitted || !view.Equal(n.view) {
		n.view, n.serving, n.w.ledger.disturbed = view, standing.Admitted, n.w.now
		n.hub.SetView(n.id, view, n.serving)
	}
	if changed {
		n.tellPeers()
	}
}

func (n *node) flush() {
	for _, conn := range n.links {
		conn.flushNode()
	}
	n.links = slices.DeleteFunc(n.links, func(conn *connection) bool { return conn.hubLink == nil })
}

// confirm is the node's part of an invalidation that another node has taken.
func (n *node) confirm(request *pb.Invalidation, answer func(error)) {
	a, err := n.hub.Open(app)
	if err != nil {
		panic(err)
	}
	defer a.Release()
	a.Invalidate(simulated.ReadInvalidation(request), nil, answer)
}

func (w *world) running(id string) *node {
	for _, s := range w.sites {
		if s.node != nil && s.node.id == id {
			return s.node
		}
	}
	return nil
}

var tables sync.Map

// place is ring.Place, remembered.
func place(names []string) ring.Table {
	key := strings.Join(names, " ")
	if table, ok := tables.Load(key); ok {
		return table.(ring.Table)
	}
	table := ring.Place(names)
	tables.Store(key, table)
	return table
}
