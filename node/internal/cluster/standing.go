package cluster

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// State is the cluster at one moment. It never changes.
type State struct {
	// View gives the partitions to the nodes that serve.
	View *lease.View
	// Admitted says that this node serves: it is admitted, and not stopping.
	Admitted bool
	// Live and Missing divide the roster's nodes by what gossip says of them.
	Live, Missing []lease.Entry

	peers map[string]*peer
}

// takeStandings tells the member what the peers last said. New peers are held
// back while an admitted one may be about to answer, or nodes that join a
// cluster together would admit each other as founders.
func (c *Cluster) takeStandings() {
	hearAll := c.standing.Admitted || c.triedSeeds && c.heardEveryPeer()
	for _, p := range c.peers {
		if p.standing.Admitted {
			c.member.Hear(p.standing)
		}
	}
	for _, p := range c.peers {
		if p.standing.ID != "" && !p.standing.Admitted && hearAll {
			c.member.Hear(p.standing)
		}
	}
}

func (c *Cluster) heardEveryPeer() bool {
	for id := range c.config.Gossip.Peers() {
		if c.peers[id] == nil || c.peers[id].standing.ID == "" {
			return false
		}
	}
	return true
}

// commit makes a change of roster or liveness take effect, in the order that
// leases depend on: store it, queue it on every link, and then tell the peers.
func (c *Cluster) commit() error {
	c.takeStandings()
	if standing := c.member.Standing(); !standing.Equal(c.standing) {
		c.standing = standing
		c.clustered = c.clustered || len(standing.Roster) > 1 && len(c.peers) > 0
		_ = c.save()
	}
	if c.broken != nil {
		return c.broken
	}
	serving := c.standing.Admitted && !c.stopping
	c.publish(serving)
	told := &pb.Standing{
		Admitted: c.standing.Admitted, Roster: wire.EncodeEntries(c.standing.Roster.Entries()),
		Standby: c.standing.Admitted && !serving,
	}
	if !proto.Equal(told, c.told.GetStanding()) {
		c.told = &pb.News{Body: &pb.News_Standing{Standing: told}}
		c.config.Hub.Followers.Push(c.told)
	}
	return nil
}

// publish replaces the State, and has the hub act on it.
func (c *Cluster) publish(serving bool) {
	owns := func(id string) bool { return id == c.id && serving || c.peers[id] != nil && c.peers[id].serving }
	old, next := c.State(), &State{View: lease.NewView(c.standing.Roster, owns, ring.Place), Admitted: serving, peers: maps.Clone(c.peers)}
	for _, node := range next.View.Nodes {
		if node.ID == c.id || c.peers[node.ID] != nil {
			next.Live = append(next.Live, node)
		} else {
			next.Missing = append(next.Missing, node)
		}
	}
	moved := !next.View.Equal(old.View) || serving != old.Admitted
	if moved {
		c.config.Hub.SetView(c.id, next.View, serving)
	}
	if moved || !slices.Equal(next.Missing, old.Missing) {
		c.log.Info("new view", "serving", serving, "nodes", names(next.Live), "missing", names(next.Missing))
	}
	c.current.Store(next)
	if serving != old.Admitted {
		c.config.OnServing(serving)
	}
}

func names(nodes []lease.Entry) (sorted []string) {
	for _, node := range nodes {
		sorted = append(sorted, node.Name)
	}
	slices.Sort(sorted)
	return sorted
}

// Forget retires the nodes of a name that an operator has declared gone for good.
func (c *Cluster) Forget(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(names(c.State().Live), name) {
		return status.Errorf(codes.FailedPrecondition, "node %q is alive; stop it first", name)
	}
	if !c.member.Forget(name) {
		return status.Errorf(codes.NotFound, "the roster has no node named %.140q", name)
	}
	return c.commit()
}

// Leave hands this node's partitions to its peers. The node stays in the
// roster, and stays admitted.
func (c *Cluster) Leave() error {
	c.mu.Lock()
	c.stopping = true
	err := c.commit()
	if len(c.State().View.Nodes) > 1 {
		c.log.Info("stopping, but staying in the roster; to remove this node for good, run `hotkey forget " + c.config.Name + "` once it has stopped")
	}
	c.mu.Unlock()
	c.config.Gossip.Leave()
	return err
}
