package replica

import (
	"slices"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Epoch returns the present epoch, which is nil until the first voters are elected.
func (r *Replica) Epoch() *pb.Epoch { return r.epoch }

// Votes reports whether this node is one of the voters.
func (r *Replica) Votes() bool { return slices.Contains(r.epoch.GetVoters(), r.self.ID) }

// openIn reports whether the replica takes an epoch's writes. It stops once it
// has accepted the next voters, who would not hear of a later write.
func (r *Replica) openIn(epoch *pb.Epoch) bool {
	return r.Votes() && compareEpochs(epoch, r.epoch) == 0 && r.accepted == nil
}

func (r *Replica) highestBallot(app string) uint64 {
	return max(r.reserved[app], r.records[app].GetBallot())
}

// Reserve is this node's vote in the first step of a write.
func (r *Replica) Reserve(request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	app, ballot := request.GetApp(), request.GetBallot()
	response := &pb.ReserveResponse{Highest: r.highestBallot(app), Record: r.records[app]}
	switch {
	case !r.openIn(request.GetEpoch()):
	case ballot == 0:
		response.Granted = true
	case ballot > response.GetHighest():
		r.reserved[app], r.unsaved = ballot, true
		if err := r.save(); err != nil {
			return nil, err
		}
		response.Granted = true
	}
	return response, nil
}

// Store is this node's vote in the second step of a write.
func (r *Replica) Store(request *pb.StoreRequest) (*pb.StoreResponse, error) {
	record := request.GetRecord()
	app, old := record.GetApp(), r.records[record.GetApp()]
	if !r.openIn(record.GetEpoch()) || record.GetBallot() < r.reserved[app] || compareRecords(record, old) < 0 {
		return &pb.StoreResponse{}, nil
	}
	r.records[app], r.unsaved = record, true
	if err := r.save(); err != nil {
		// A refused write should not be in force.
		if r.records[app] = old; old == nil {
			delete(r.records, app)
		}
		return nil, err
	}
	if compareRecords(record, old) > 0 {
		r.announce(old, record)
	}
	return &pb.StoreResponse{Stored: true}, nil
}
