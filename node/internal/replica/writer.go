package replica

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A ballot ends in random bits, so that two writers seldom choose the same one.
const ballotNoise = 1 << 16

// ErrRetry means that another write, or an election, got in the way.
var ErrRetry = errors.New("another change got ahead")

// Network calls nodes all at once, and yields their answers as they come.
type Network interface {
	Reserve(ctx context.Context, nodes []string, request *pb.ReserveRequest) iter.Seq2[*pb.ReserveResponse, error]
	Store(ctx context.Context, nodes []string, request *pb.StoreRequest) iter.Seq2[*pb.StoreResponse, error]
}

// Writer reads and changes records at the voters of one epoch.
type Writer struct {
	Network Network
	Epoch   *pb.Epoch
	Random  func() uint64
}

// Read returns the newest of known and the voters' records of an app, which may
// be nil. If there is no error, it has every acknowledged write.
//
// settled says that a majority has that very record. Otherwise it may be what is
// left of a failed write, and a later one may take its place and its version.
func (w Writer) Read(ctx context.Context, app string, known *pb.Record) (newest *pb.Record, settled bool, err error) {
	newest = known
	var seen []*pb.Record
	err = majority(w.Epoch, w.Network.Reserve(ctx, w.Epoch.GetVoters(), &pb.ReserveRequest{App: app, Epoch: w.Epoch}), func(vote *pb.ReserveResponse) bool {
		if seen = append(seen, vote.GetRecord()); compareRecords(vote.GetRecord(), newest) > 0 {
			newest = vote.GetRecord()
		}
		return vote.GetGranted()
	})
	return newest, err == nil && !slices.ContainsFunc(seen, func(record *pb.Record) bool { return compareRecords(record, newest) != 0 }), err
}

// Write changes an app's record, and returns it once a majority has stored it,
// or nil if there was nothing to store. edit gets a copy of the newest record,
// and may run twice. A write that fails may still take effect.
//
// A write first reserves a ballot at a majority. Without that step, a write that
// failed half way could come back later, and replace one that was acknowledged.
func (w Writer) Write(ctx context.Context, app string, edit func(*pb.Record) error) (*pb.Record, error) {
	edited := func(newest *pb.Record) (*pb.Record, error) {
		record := &pb.Record{App: app}
		proto.Merge(record, newest)
		return record, edit(record)
	}
	newest, highest, err := w.reserve(ctx, app, 0)
	if err != nil {
		return nil, err
	}
	// A reservation takes one of the places for apps for good, so an app's first
	// write must be one that can succeed, and that has something to store.
	if highest == 0 {
		if first, err := edited(newest); err != nil || empty(first) {
			return nil, err
		}
	}
	ballot := (highest/ballotNoise+1)*ballotNoise + w.Random()%ballotNoise
	if newest, _, err = w.reserve(ctx, app, ballot); err != nil {
		return nil, err
	}
	record, err := edited(newest)
	if err != nil {
		return nil, err
	}
	record.Epoch, record.Ballot = w.Epoch, ballot
	votes := w.Network.Store(ctx, w.Epoch.GetVoters(), &pb.StoreRequest{Record: record})
	if err := majority(w.Epoch, votes, (*pb.StoreResponse).GetStored); err != nil {
		return nil, err
	}
	return record, nil
}

// reserve returns the newest record and the highest ballot among those who answered.
func (w Writer) reserve(ctx context.Context, app string, ballot uint64) (newest *pb.Record, highest uint64, err error) {
	votes := w.Network.Reserve(ctx, w.Epoch.GetVoters(), &pb.ReserveRequest{App: app, Ballot: ballot, Epoch: w.Epoch})
	err = majority(w.Epoch, votes, func(vote *pb.ReserveResponse) bool {
		highest = max(highest, vote.GetHighest())
		if compareRecords(vote.GetRecord(), newest) > 0 {
			newest = vote.GetRecord()
		}
		return vote.GetGranted()
	})
	return newest, highest, err
}

func majority[Vote any](epoch *pb.Epoch, votes iter.Seq2[Vote, error], inFavour func(Vote) bool) error {
	voters := len(epoch.GetVoters())
	needed, yes := voters/2+1, 0
	var failures []string
	for vote, err := range votes {
		if err != nil {
			failures = append(failures, err.Error())
		} else if inFavour(vote) {
			if yes++; yes == needed {
				return nil
			}
		}
	}
	if len(failures) == 0 || voters-len(failures) >= needed {
		return ErrRetry
	}
	return status.Errorf(codes.Unavailable, "not confirmed: a change needs %d of the roster's %d nodes that vote, and %d answered (%s); see `hotkey members`",
		needed, voters, voters-len(failures), strings.Join(failures, "; "))
}
