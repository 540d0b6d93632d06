// Package cluster ties a node to its peers. It keeps the roster and the view,
// follows each peer's news, and replicates rules and pins.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/gossip"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/internal/store"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// leaveTimeout is how long a leaving node waits for its peers to store that.
const leaveTimeout = time.Second

// Config is what a Cluster is made from.
type Config struct {
	Cluster, Name, Address string
	Seeds                  []string
	Expect                 int // 0 for the default
	InitialRules           map[string]*pb.RuleSet
	DialOptions            []grpc.DialOption // credentials for peers

	Store  *store.Store
	Stored *pb.StoredState
	Gossip *gossip.Gossip
	Hub    *hub.Hub
	Log    *slog.Logger

	// OnServing hears each change of admission. Fail stops the node.
	OnServing func(serving bool)
	Fail      func(error)
}

// Cluster is one node's knowledge of its cluster.
type Cluster struct {
	config  Config
	log     *slog.Logger
	id      string
	expect  int
	current atomic.Pointer[State]
	workers sync.WaitGroup
	writing sync.Mutex // one write at a time, so that this node's do not undo each other's reservations

	mu        sync.Mutex
	member    *lease.Member
	standing  lease.Standing // as stored
	clustered bool
	broken    error // a failed save: nothing may be acknowledged after it
	peers     map[string]*peer
	records   map[string]*pb.Record
	reserved  map[string]uint64
	initial   map[string]*pb.RuleSet // in force, for apps with no applied rules
}

// State is the cluster at one moment. It never changes.
type State struct {
	View     *lease.View
	Admitted bool
	peers    map[string]*peer
}

// New boots the node from what it stored, and starts its gossip.
func New(config Config) (*Cluster, error) {
	stored := config.Stored
	if stored.GetId() != "" && stored.GetCluster() != config.Cluster {
		return nil, fmt.Errorf("the data directory belongs to cluster %q, and --cluster is %q", stored.GetCluster(), config.Cluster)
	}
	c := &Cluster{
		config: config, log: config.Log, id: stored.GetId(), expect: config.Expect,
		clustered: stored.GetClustered() || len(config.Seeds) > 0,
		peers:     map[string]*peer{}, records: map[string]*pb.Record{}, reserved: map[string]uint64{}, initial: map[string]*pb.RuleSet{},
	}
	if c.id == "" {
		c.id = strings.ToLower(rand.Text()[:16])
	}
	if c.expect == 0 && c.clustered {
		c.expect = 2
	}
	self := lease.Entry{ID: c.id, Name: config.Name, Address: config.Address, GossipAddress: config.Gossip.Address().String()}
	c.member = lease.Boot(lease.Standing{Admitted: stored.GetAdmitted(), Roster: wire.DecodeRoster(stored.GetRoster())}, self, c.expect)
	c.current.Store(&State{View: &lease.View{}})

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.restoreRecords(stored); err != nil {
		return nil, err
	}
	if err := c.commit(); err != nil {
		return nil, err
	}
	return c, config.Gossip.Start(config.Cluster, gossip.Peer{
		ID: c.id, Name: self.Name, Generation: c.standing.Roster[c.id].Generation, Address: self.Address,
	})
}

// Run follows the membership until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	defer c.workers.Wait()
	c.workers.Go(func() { c.keepJoining(ctx) })
	for {
		select {
		case <-c.config.Gossip.Changed():
			c.syncPeers(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// ID returns this node's id.
func (c *Cluster) ID() string { return c.id }

// Name returns the cluster's name.
func (c *Cluster) Name() string { return c.config.Cluster }

// State returns the present state.
func (c *Cluster) State() *State { return c.current.Load() }

// Expects refuses a caller that means another cluster or node. Empty means any.
func (c *Cluster) Expects(cluster, id string) error {
	if cluster != "" && cluster != c.Name() {
		return status.Errorf(codes.FailedPrecondition, "this node is in cluster %q, and the caller is in %q", c.Name(), cluster)
	}
	if id != "" && id != c.id {
		return status.Errorf(codes.FailedPrecondition, "this address now belongs to node %s, not %s", c.id, id)
	}
	return nil
}

// commit makes a change of roster or liveness take effect, in the order that
// leases depend on: store it, queue it on every link, and then tell the peers.
func (c *Cluster) commit() error {
	standing := c.member.Standing()
	changed := !standing.Equal(c.standing)
	if changed {
		c.standing = standing
		c.clustered = c.clustered || len(standing.Roster) > 1 && len(c.peers) > 0
		_ = c.save()
	}
	if c.broken != nil {
		return c.broken
	}
	old := c.State()
	view := lease.NewView(standing.Roster, func(id string) bool { return id == c.id || c.peers[id] != nil }, ring.Place)
	if !view.Equal(old.View) || standing.Admitted != old.Admitted {
		c.config.Hub.SetView(c.id, view, standing.Admitted)
		live, missing := names(view)
		c.log.Info("new view", "serving", standing.Admitted, "nodes", live, "missing", missing)
	}
	c.current.Store(&State{View: view, Admitted: standing.Admitted, peers: maps.Clone(c.peers)})
	if standing.Admitted != old.Admitted {
		c.config.OnServing(standing.Admitted)
	}
	if changed {
		c.config.Hub.Followers.Push(c.standingNews())
	}
	return nil
}

func (c *Cluster) save() error {
	if c.broken != nil {
		return c.broken
	}
	err := c.config.Store.Save(&pb.StoredState{
		Cluster: c.Name(), Id: c.id, Clustered: c.clustered,
		Admitted: c.standing.Admitted, Roster: wire.EncodeEntries(c.standing.Roster.Entries()),
		Records: slices.Collect(maps.Values(c.records)), Reserved: c.reserved,
	})
	if err != nil {
		c.broken = fmt.Errorf("cannot write to the data directory: %w", err)
		c.config.Fail(c.broken)
	}
	return c.broken
}

func (c *Cluster) standingNews() *pb.News {
	return &pb.News{Body: &pb.News_Standing{Standing: &pb.Standing{
		Admitted: c.standing.Admitted, Roster: wire.EncodeEntries(c.standing.Roster.Entries()),
	}}}
}

// names returns the sorted names of a view's live nodes and of its missing ones.
func names(view *lease.View) (live, missing []string) {
	for _, node := range view.Nodes {
		if slices.Contains(view.Owners, node.ID) {
			live = append(live, node.Name)
		} else {
			missing = append(missing, node.Name)
		}
	}
	slices.Sort(live)
	slices.Sort(missing)
	return live, missing
}

// Forget retires the nodes of a name that an operator has declared gone for good.
func (c *Cluster) Forget(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	view := c.State().View
	if slices.ContainsFunc(view.Owners, func(id string) bool { return view.Node(id).Name == name }) {
		return status.Errorf(codes.FailedPrecondition, "node %q is alive; stop it, and it will leave by itself", name)
	}
	if !c.member.Forget(name) {
		return status.Errorf(codes.NotFound, "the roster has no node named %.140q", name)
	}
	return c.commit()
}

// Leave retires this node, and waits briefly for its peers to take over.
func (c *Cluster) Leave() error {
	c.mu.Lock()
	c.member.Leave()
	err := c.commit()
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	for err == nil && c.stillCounted() && clock.Sleep(ctx, 10*time.Millisecond) {
		continue
	}
	c.config.Gossip.Leave()
	return err
}

// stillCounted reports whether some peer has yet to retire this node.
func (c *Cluster) stillCounted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		if entry, known := p.standing.Roster[c.id]; known && !entry.Retired && p.standing.Admitted {
			return true
		}
	}
	return false
}
