package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/internal/replica"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const readTimeout, writeTimeout = 2 * time.Second, 10 * time.Second

// Read returns an app's newest record, which may be nil. It has every
// acknowledged write, provided that a majority of the voters answers.
func (c *Cluster) Read(ctx context.Context, app string) *pb.Record {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	c.mu.Lock()
	newest := c.replica.Record(app)
	c.mu.Unlock()
	// Without a majority, the newest that can be had is the answer.
	var settled bool
	err := c.withVoters(ctx, func(w replica.Writer) (err error) {
		newest, settled, err = w.Read(ctx, app, newest)
		return err
	})
	if err == nil && !settled {
		// Its reader may edit it and name its version, which must then stand for nothing else.
		_ = c.Write(ctx, app, func(record *pb.Record) error {
			newest = record
			return nil
		})
	}
	return newest
}

// Write changes an app's record, and returns once a majority of the voters has
// stored it. edit gets a copy of the newest record, and may run more than once.
func (c *Cluster) Write(ctx context.Context, app string, edit func(*pb.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.withVoters(ctx, func(w replica.Writer) error {
		record, err := w.Write(ctx, app, func(record *pb.Record) error {
			if err := edit(record); err != nil {
				return err
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.replica.CheckRoom(record, hub.MaxApps)
		})
		if record != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.replica.Keep(record) // the majority need not have included this node
			c.flush()
		}
		return err
	})
}

// withVoters repeats a try for as long as other changes get in its way.
func (c *Cluster) withVoters(ctx context.Context, try func(replica.Writer) error) error {
	for patience := 10 * time.Millisecond; ; patience = min(2*patience, time.Second) {
		epoch, err := c.voters()
		if err == nil {
			err = try(replica.Writer{Network: network{c}, Epoch: epoch, Random: rand.Uint64})
		}
		if !errors.Is(err, replica.ErrRetry) {
			return err
		}
		if !clock.Sleep(ctx, clock.Between(0, patience)) {
			return status.Error(codes.Unavailable, "not confirmed: other writes to this app, or a change of members, kept getting in the way; try again")
		}
	}
}

// voters returns the present epoch, or says what an operator must do to get one that works.
func (c *Cluster) voters() (*pb.Epoch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lost := c.lostVoters(); len(lost) > 0 {
		return nil, status.Errorf(codes.FailedPrecondition,
			"rules and pins cannot change: most of the disks that stored them are gone (%s). Start every node that still has its disk. "+
				"If that does not help, run `hotkey forget %s` to go on with what those nodes have", strings.Join(lost, ", "), lost[0])
	}
	if epoch := c.replica.Epoch(); epoch != nil {
		return epoch, nil
	}
	if c.diskErr != nil {
		return nil, status.Error(codes.Unavailable, c.diskErr.Error())
	}
	if missing := names(c.State().Missing); len(missing) > 0 {
		return nil, status.Errorf(codes.Unavailable,
			"rules and pins cannot change until all nodes of the roster have met once; start or forget %s", strings.Join(missing, ", "))
	}
	return nil, replica.ErrRetry // the first election is under way
}

// WritesBlocked says why rules and pins cannot be changed while only some nodes are
// able to store them. It is empty if they can.
func (c *Cluster) WritesBlocked(able func(id string) bool) string {
	epoch, err := c.voters()
	if errors.Is(err, replica.ErrRetry) {
		return "rules and pins cannot change until the nodes have elected their first voters"
	} else if err != nil {
		return status.Convert(err).Message()
	}
	voters := epoch.GetVoters()
	if there := len(slices.DeleteFunc(slices.Clone(voters), func(id string) bool { return !able(id) })); 2*there <= len(voters) {
		return fmt.Sprintf("rules and pins cannot change: that takes %d of the %d nodes that store them, and %d can be reached and write to disk",
			len(voters)/2+1, len(voters), there)
	}
	return ""
}

// lostVoters returns the names of the replica's Lost voters.
func (c *Cluster) lostVoters() (lost []string) {
	for _, id := range c.replica.Lost() {
		lost = append(lost, c.standing.Roster[id].Name)
	}
	return lost
}

// network is the way to the voters.
type network struct{ c *Cluster }

func (n network) Reserve(ctx context.Context, nodes []string, request *pb.ReserveRequest) iter.Seq2[*pb.ReserveResponse, error] {
	call := Call[*pb.ReserveRequest, *pb.ReserveResponse]{n.c.Reserve, pb.PeerServiceClient.Reserve}
	return votes(n.c.State(), call.All(ctx, n.c, nodes, request))
}

func (n network) Store(ctx context.Context, nodes []string, request *pb.StoreRequest) iter.Seq2[*pb.StoreResponse, error] {
	call := Call[*pb.StoreRequest, *pb.StoreResponse]{n.c.Store, pb.PeerServiceClient.Store}
	return votes(n.c.State(), call.All(ctx, n.c, nodes, request))
}

// votes names the node in each failure.
func votes[Vote any](state *State, answers iter.Seq[Answer[Vote]]) iter.Seq2[Vote, error] {
	return func(yield func(Vote, error) bool) {
		for answer := range answers {
			if answer.Err != nil {
				answer.Err = fmt.Errorf("%s: %s", cmp.Or(state.View.Node(answer.Node).Name, "a retired node"), status.Convert(answer.Err).Message())
			}
			if !yield(answer.Response, answer.Err) {
				return
			}
		}
	}
}
