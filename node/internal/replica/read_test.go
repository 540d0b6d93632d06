package replica_test

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node/internal/replica"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// holding is voters that answer a read with records of these ballots.
type holding struct {
	replica.Network
	ballots []uint64
}

func (h holding) Reserve(context.Context, []string, *pb.ReserveRequest) iter.Seq2[*pb.ReserveResponse, error] {
	return func(yield func(*pb.ReserveResponse, error) bool) {
		for _, ballot := range h.ballots {
			if !yield(&pb.ReserveResponse{Granted: true, Record: &pb.Record{Ballot: ballot}}, nil) {
				return
			}
		}
	}
}

func TestARecordIsSettledOnlyIfAMajorityHasIt(t *testing.T) {
	for _, test := range []struct {
		known   uint64
		ballots []uint64
		settled bool
	}{{1, []uint64{2, 2}, true}, {1, []uint64{1, 2}, false}, {2, []uint64{1, 1}, false}, {2, []uint64{2}, false}} {
		w := replica.Writer{Network: holding{ballots: test.ballots}, Epoch: &pb.Epoch{Voters: []string{"a", "b", "c"}}}
		newest, settled, _ := w.Read(t.Context(), app, &pb.Record{Ballot: test.known})
		require.EqualValues(t, 2, newest.GetBallot())
		require.Equal(t, test.settled, settled, "%+v", test)
	}
}
