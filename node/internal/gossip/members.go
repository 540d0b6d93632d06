package gossip

import (
	"fmt"
	"log"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/hotkey/hotkey/internal/signal"
)

// Peer is one run of a node.
type Peer struct {
	ID, Name               string
	Generation             uint64
	Address, GossipAddress string
}

// gossipName is new with each run. memberlist would refuse an old name at a new
// address for a long time, and would not notice a quick restart.
func (p Peer) gossipName() string { return fmt.Sprintf("%s/%s/%d", p.Name, p.ID, p.Generation) }

func parsePeer(node *memberlist.Node) (cluster string, peer Peer) {
	cluster, peer.Address, _ = strings.Cut(string(node.Meta), " ")
	name, rest, _ := strings.Cut(node.Name, "/")
	id, generation, _ := strings.Cut(rest, "/")
	peer.Name, peer.ID, peer.GossipAddress = name, id, node.Address()
	peer.Generation, _ = strconv.ParseUint(generation, 10, 64)
	return cluster, peer
}

// members is memberlist's delegate. It keeps its own copy of the live nodes,
// because memberlist's list cannot be read safely from its callbacks.
type members struct {
	cluster string
	self    Peer
	meta    []byte
	log     *slog.Logger
	changed chan struct{}

	mu    sync.Mutex
	alive map[string]Peer // by gossip name
}

func newMembers(cluster string, self Peer, log *slog.Logger) *members {
	return &members{
		cluster: cluster, self: self, meta: []byte(cluster + " " + self.Address), log: log,
		changed: make(chan struct{}, 1), alive: map[string]Peer{},
	}
}

// snapshot has the latest run of each node: an earlier one may not be known dead yet.
func (m *members) snapshot() map[string]Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := map[string]Peer{}
	for _, peer := range m.alive {
		if peer.ID != m.self.ID && peer.Generation > peers[peer.ID].Generation {
			peers[peer.ID] = peer
		}
	}
	return peers
}

func (m *members) set(node *memberlist.Node, alive bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if alive {
		_, m.alive[node.Name] = parsePeer(node)
	} else {
		delete(m.alive, node.Name)
	}
	signal.Send(m.changed)
}

func (m *members) NotifyJoin(node *memberlist.Node)   { m.set(node, true) }
func (m *members) NotifyUpdate(node *memberlist.Node) { m.set(node, true) }
func (m *members) NotifyLeave(node *memberlist.Node)  { m.set(node, false) }

// NotifyAlive keeps other clusters out. A memberlist label would too, but would
// tell the joiner only "EOF".
func (m *members) NotifyAlive(node *memberlist.Node) error {
	if cluster, peer := parsePeer(node); cluster != m.cluster {
		return fmt.Errorf("%w: node %q at %s is in cluster %q, and this node's --cluster is %q",
			ErrOtherCluster, peer.Name, peer.GossipAddress, cluster, m.cluster)
	}
	return nil
}

func (m *members) NotifyMerge(nodes []*memberlist.Node) error {
	for _, node := range nodes {
		if err := m.NotifyAlive(node); err != nil {
			m.log.Warn("refused to merge", "error", err)
			return err
		}
	}
	return nil
}

func (m *members) NodeMeta(int) []byte           { return m.meta }
func (*members) NotifyMsg([]byte)                {}
func (*members) GetBroadcasts(int, int) [][]byte { return nil }
func (*members) LocalState(bool) []byte          { return nil }
func (*members) MergeRemoteState([]byte, bool)   {}

// quiet sends memberlist's log to the debug level. It calls routine events
// errors, and the node logs what they come to.
func quiet(to *slog.Logger) *log.Logger { return slog.NewLogLogger(to.Handler(), slog.LevelDebug) }
