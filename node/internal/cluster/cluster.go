// Package cluster ties a node to its peers. It keeps the roster and the view,
// follows each peer's news, and runs the replica of rules and pins.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/gossip"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/internal/replica"
	"github.com/hotkey/hotkey/node/internal/store"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const tickEvery = 500 * time.Millisecond

// Config is what a Cluster is made from.
type Config struct {
	Cluster, Name, Address string
	Seeds                  []string
	Expect                 int // 0 for the default
	InitialRules           map[string]*pb.RuleSet
	DialOptions            []grpc.DialOption // credentials for peers
	HandshakeTimeout       time.Duration

	Store  *store.Store
	Stored *pb.StoredState
	Gossip *gossip.Gossip
	Hub    *hub.Hub
	Log    *slog.Logger

	// OnServing hears each change of State.Serving. Fail stops the node.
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

	mu         sync.Mutex // comes before the hub's
	member     *lease.Member
	replica    *replica.Replica
	standing   lease.Standing // as acted on
	told       *pb.News       // the standing that peers have
	clustered  bool
	triedSeeds bool
	metCluster bool      // an admitted peer has been heard since the start
	voteDue    time.Time // until then, a node that has just been admitted waits for its vote
	stopping   bool
	diskErr    error // why the last write failed
	peers      map[string]*peer
	initial    map[string]*pb.RuleSet // in force, for apps with no applied rules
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
		peers:     map[string]*peer{}, initial: map[string]*pb.RuleSet{},
	}
	if c.id == "" {
		c.id = strings.ToLower(rand.Text()[:16])
	}
	if c.expect == 0 && c.clustered {
		c.expect = 2
	}
	self := lease.Entry{ID: c.id, Name: config.Name, Address: config.Address, GossipAddress: config.Gossip.Address().String()}
	c.member = lease.Boot(lease.Standing{Admitted: stored.GetAdmitted(), Roster: wire.DecodeRoster(stored.GetRoster())}, self, c.expect)
	c.standing.Admitted = stored.GetAdmitted()
	c.replica = replica.New(c.id, stored, host{c})
	c.current.Store(&State{View: &lease.View{}})

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.restoreRecords(); err != nil {
		return nil, err
	}
	c.commit()
	return c, config.Gossip.Start(config.Cluster, gossip.Peer{
		ID: c.id, Name: self.Name, Generation: c.standing.Roster[c.id].Generation, Address: self.Address,
	})
}

// Run follows the membership until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	defer c.workers.Wait()
	c.workers.Go(func() { c.keepJoining(ctx) })
	ticks, diskChecks := time.Tick(tickEvery), time.Tick(checkDiskEvery)
	for {
		select {
		case <-ticks:
			c.update(c.replica.Tick)
		case <-diskChecks:
			c.update(c.checkDisk)
		case <-c.config.Gossip.Changed():
			c.syncPeers(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// update makes a change under the lock, and commits it.
func (c *Cluster) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.commit()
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
