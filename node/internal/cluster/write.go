package cluster

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	maxRecordBytes = 2 << 20
	maxStoredBytes = 32 << 20
	writeTimeout   = 10 * time.Second
	// A ballot ends in random bits, so that writers with different rosters
	// do not choose the same one.
	ballotNoise = 1 << 16
)

var errOutbid = errors.New("another write got ahead")

// Read returns an app's newest record, which may be nil. It has every
// acknowledged write, provided that a majority of the roster answers.
func (c *Cluster) Read(ctx context.Context, app string) *pb.Record {
	record, _, _ := c.reserve(ctx, app, 0)
	return record
}

// Write changes an app's record, and returns once a majority of the roster has
// stored it. edit gets a copy of the newest record, and may run more than once.
//
// A write first reserves a ballot at a majority. Without that step, a write that
// failed half way could come back later, and replace one that was acknowledged.
func (c *Cluster) Write(ctx context.Context, app string, edit func(*pb.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	c.writing.Lock()
	defer c.writing.Unlock()
	for patience := 10 * time.Millisecond; ; patience = min(2*patience, time.Second) {
		err := c.tryWrite(ctx, app, edit)
		if !errors.Is(err, errOutbid) {
			return err
		}
		if !clock.Sleep(ctx, clock.Between(0, patience)) {
			return status.Error(codes.Unavailable, "other writes to this app kept getting ahead; try again")
		}
	}
}

func (c *Cluster) tryWrite(ctx context.Context, app string, edit func(*pb.Record) error) error {
	newest, highest, err := c.reserve(ctx, app, 0)
	if err != nil {
		return err
	}
	// A reservation takes one of the places for apps for good, so an app's first
	// write must be one that can succeed, and that has something to store.
	if highest == 0 {
		if first, err := c.edited(app, newest, edit); err != nil || first.GetRules() == nil && len(first.GetPins()) == 0 {
			return err
		}
	}
	if err := c.checkRoomFor(app); err != nil {
		return err
	}
	ballot := (highest/ballotNoise+1)*ballotNoise + rand.Uint64N(ballotNoise)
	if newest, _, err = c.reserve(ctx, app, ballot); err != nil {
		return err
	}
	record, err := c.edited(app, newest, edit)
	if err != nil {
		return err
	}
	record.Ballot = ballot
	voters := c.voters()
	store := Call[*pb.StoreRequest, *pb.StoreResponse]{c.Store, pb.PeerServiceClient.Store}
	votes := store.All(ctx, c, voters, &pb.StoreRequest{Record: record})
	if err := majority(len(voters), votes, (*pb.StoreResponse).GetStored); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keepRecord(record) // the majority need not have included this node
}

func (c *Cluster) edited(app string, newest *pb.Record, edit func(*pb.Record) error) (*pb.Record, error) {
	record := &pb.Record{App: app}
	proto.Merge(record, newest)
	if err := edit(record); err != nil {
		return nil, err
	}
	return record, c.checkSize(record)
}

// reserve returns the newest record and the highest ballot among those who answered.
func (c *Cluster) reserve(ctx context.Context, app string, ballot uint64) (newest *pb.Record, highest uint64, err error) {
	voters := c.voters()
	reserve := Call[*pb.ReserveRequest, *pb.ReserveResponse]{c.Reserve, pb.PeerServiceClient.Reserve}
	votes := reserve.All(ctx, c, voters, &pb.ReserveRequest{App: app, Ballot: ballot})
	err = majority(len(voters), votes, func(vote *pb.ReserveResponse) bool {
		highest = max(highest, vote.GetHighest())
		if vote.GetRecord().GetBallot() > newest.GetBallot() {
			newest = vote.GetRecord()
		}
		return vote.GetGranted()
	})
	return newest, highest, err
}

func (c *Cluster) voters() (ids []string) {
	for _, node := range c.State().View.Nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

func majority[Vote any](voters int, answers iter.Seq[Answer[Vote]], inFavour func(Vote) bool) error {
	needed, yes, no := voters/2+1, 0, 0
	for answer := range answers {
		switch {
		case answer.Err != nil:
		case inFavour(answer.Response):
			if yes++; yes == needed {
				return nil
			}
		default:
			no++
		}
	}
	if no > 0 {
		return errOutbid
	}
	return status.Errorf(codes.Unavailable,
		"not confirmed: a change needs %d of the roster's %d nodes, and %d answered; see `hotkey members`", needed, voters, yes)
}

func (c *Cluster) checkRoomFor(app string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.highestBallot(app) == 0 && max(len(c.records), len(c.reserved)) >= hub.MaxApps {
		return status.Errorf(codes.ResourceExhausted, "too many apps: at most %d can have rules or pins", hub.MaxApps)
	}
	return nil
}

func (c *Cluster) checkSize(record *pb.Record) error {
	total := proto.Size(record)
	if total > maxRecordBytes {
		return status.Errorf(codes.ResourceExhausted, "an app's rules and pins may take %d MiB, and these take %d bytes", maxRecordBytes>>20, total)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for app, other := range c.records {
		if app != record.GetApp() {
			total += proto.Size(other)
		}
	}
	if total > maxStoredBytes {
		return status.Errorf(codes.ResourceExhausted, "the rules and pins of all apps may take %d MiB together", maxStoredBytes>>20)
	}
	return nil
}
