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

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/gossip"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/internal/store"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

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

	mu         sync.Mutex
	member     *lease.Member
	standing   lease.Standing // as stored
	told       *pb.News       // the standing that peers have
	clustered  bool
	triedSeeds bool
	stopping   bool
	broken     error // a failed save: nothing may be acknowledged after it
	peers      map[string]*peer
	records    map[string]*pb.Record
	reserved   map[string]uint64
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
