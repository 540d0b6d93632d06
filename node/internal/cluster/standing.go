package cluster

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// voteTimeout is how long a new node puts off serving until it has a vote. So
// once it is ready, the next node can be stopped or replaced, and a cluster
// that has no majority still gets its help.
const voteTimeout = 5 * time.Second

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
func (c *Cluster) commit() {
	c.takeStandings()
	if standing := c.member.Standing(); !standing.Equal(c.standing) {
		if standing.Admitted && !c.standing.Admitted {
			c.voteDue = time.Now().Add(voteTimeout)
		}
		c.standing = standing
		c.clustered = c.clustered || len(standing.Roster) > 1 && len(c.peers) > 0
		_ = c.save() // peers are told if it failed
	}
	standing := c.standing
	standing.Unstored = c.diskErr != nil
	c.replica.SetStanding(standing)
	c.flush()

	awaitsVote := !c.replica.Votes() && !standing.Unstored && time.Now().Before(c.voteDue)
	serving := standing.Admitted && !c.stopping && (c.State().Serving || !awaitsVote)
	c.publish(serving)
	told := &pb.Standing{
		Admitted: standing.Admitted, Roster: wire.EncodeEntries(standing.Roster.Entries()),
		Standby: standing.Admitted && !serving, Unstored: standing.Unstored,
	}
	if !proto.Equal(told, c.told.GetStanding()) {
		c.told = &pb.News{Body: &pb.News_Standing{Standing: told}}
		c.config.Hub.Followers.Push(c.told)
	}
}

// publish replaces the State if it has changed, and has the hub act on it.
func (c *Cluster) publish(serving bool) {
	old := c.State()
	owns := func(id string) bool { return id == c.id && serving || c.peers[id] != nil && c.peers[id].serving }
	next := &State{
		View: lease.NewView(c.standing.Roster, owns, c.place), Serving: serving,
		Storing: c.diskErr == nil, Voting: c.replica.Votes(), peers: maps.Clone(c.peers),
	}
	for _, node := range next.View.Nodes {
		if node.ID == c.id || c.peers[node.ID] != nil {
			next.Live = append(next.Live, node)
		} else {
			next.Missing = append(next.Missing, node)
		}
	}
	moved := !next.View.Equal(old.View) || serving != old.Serving
	if moved {
		c.config.Hub.SetView(c.id, next.View, serving)
	}
	if moved || !slices.Equal(next.Missing, old.Missing) {
		c.log.Info("new view", "serving", serving, "nodes", names(next.Live), "missing", names(next.Missing))
	}
	if moved || !maps.Equal(next.peers, old.peers) || next.Storing != old.Storing || next.Voting != old.Voting {
		c.current.Store(next)
	}
	if serving != old.Serving {
		c.config.OnServing(serving)
	}
}

// place is ring.Place, which is too slow to repeat at every commit.
func (c *Cluster) place(owners []string) ring.Table {
	view := c.State().View
	if slices.EqualFunc(view.Owners, owners, func(id, name string) bool { return view.Node(id).Name == name }) {
		return view.Table
	}
	return ring.Place(owners)
}

func names(nodes []lease.Entry) (sorted []string) {
	for _, node := range nodes {
		sorted = append(sorted, node.Name)
	}
	slices.Sort(sorted)
	return sorted
}

// Forget retires the nodes of a name that an operator has declared gone for
// good. If most voters are gone, that also gives up what only they had stored.
func (c *Cluster) Forget(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	lost, alive := slices.Contains(c.lostVoters(), name), slices.Contains(names(c.State().Live), name)
	if alive && !lost {
		return status.Errorf(codes.FailedPrecondition, "node %q is alive; stop it first", name)
	}
	if (alive || !c.member.Forget(name)) && !lost {
		return status.Errorf(codes.NotFound, "the roster has no node named %.140q", name)
	}
	c.commit()
	if lost := c.lostVoters(); len(lost) > 0 {
		c.log.Warn("most of the nodes that stored rules and pins are gone; going on with what the others have, once they have all answered", "gone", lost)
		c.replica.Recover()
		c.commit()
	}
	if c.diskErr != nil && len(c.peers) == 0 {
		return status.Errorf(codes.Unavailable, "node %q is forgotten only until this node restarts: %v", name, c.diskErr)
	}
	return nil
}

// HandOver gives this node's partitions to its peers. The node stays in the
// roster, and stays admitted, so there is nothing to store and nothing can fail.
func (c *Cluster) HandOver() {
	c.update(func() { c.stopping = true })
	if len(c.State().View.Nodes) > 1 {
		c.log.Info("stopping, but staying in the roster; to remove this node for good, run `hotkey forget " + c.config.Name + "` once it has stopped")
	}
	c.config.Gossip.Leave()
}
