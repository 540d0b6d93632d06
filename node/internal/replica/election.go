package replica

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Each epoch ends with one instance of Paxos, which elects the next. It needs no
// calls, as each node tells the others its whole part in it:
//
//  1. A node that wants other voters promises a round of its own. Everyone
//     promises the highest round that they hear of.
//  2. Once a quorum has promised its round, the node accepts a next epoch: the one
//     accepted in the highest round so far, or else its own choice.
//  3. Everyone accepts that too, unless they have promised a higher round.
//  4. Whoever hears a quorum accept in one round enters the next epoch, and so
//     does whoever hears from a node that has.

// maxPatience caps the ticks that a round is given before another replaces it.
const maxPatience = 10

func (r *Replica) election() *pb.Election {
	return &pb.Election{Epoch: r.epoch, Promised: r.promised, Accepted: r.accepted, Next: r.next}
}

// Tick lets time pass, about half a second of it. Flush acts on it.
func (r *Replica) Tick() {
	if r.accepted == nil && r.choice() == nil {
		return
	}
	// The node that began the round may be gone. Each round gets longer, for slow disks.
	if r.stalled++; r.stalled > min(r.promised.GetNumber(), maxPatience) {
		r.beginRound()
	}
}

func (r *Replica) beginRound() {
	r.promise(&pb.Round{Number: r.promised.GetNumber() + 1, Node: r.self.ID})
}

func (r *Replica) promise(round *pb.Round) {
	if compareRounds(round, r.promised) > 0 {
		r.promised, r.stalled = round, 0
	}
}

func (r *Replica) elect() {
	for {
		for _, p := range r.peers {
			if compareEpochs(p.election.GetEpoch(), r.epoch) > 0 {
				r.enter(p.election.GetEpoch())
			}
		}
		r.takePart()
		switch {
		case r.accepted != nil && r.quorumAt(r.accepted, (*pb.Election).GetAccepted):
			r.enter(r.next)
		case r.canRecover():
			r.enter(r.choice())
		default:
			return
		}
	}
}

// takePart does steps 1 to 3.
func (r *Replica) takePart() {
	parts := r.parts()
	latest := r.election()
	for _, part := range parts {
		if compareRounds(part.GetAccepted(), latest.GetAccepted()) > 0 {
			latest = part
		}
	}
	if compareRounds(latest.GetAccepted(), r.promised) >= 0 {
		r.accepted, r.next = latest.GetAccepted(), latest.GetNext()
	}
	for _, part := range parts {
		r.promise(part.GetPromised())
	}

	next := latest.GetNext()
	if next == nil {
		next = r.choice()
	}
	if next != nil && r.promised == nil {
		r.beginRound()
	}
	if next != nil && r.promised.GetNode() == r.self.ID && r.quorumAt(r.promised, (*pb.Election).GetPromised) {
		r.accepted, r.next = r.promised, next
	}
}

// parts returns the part that each node has in this epoch's election, by id.
func (r *Replica) parts() map[string]*pb.Election {
	parts := map[string]*pb.Election{r.self.ID: r.election()}
	for id, p := range r.peers {
		if p.election != nil && compareEpochs(p.election.GetEpoch(), r.epoch) == 0 {
			parts[id] = p.election
		}
	}
	return parts
}

// quorumAt reports whether a quorum has taken a step in that round.
func (r *Replica) quorumAt(round *pb.Round, step func(*pb.Election) *pb.Round) bool {
	parts := r.parts()
	return r.quorum(func(id string) bool { return compareRounds(step(parts[id]), round) == 0 })
}

// choice returns the next epoch that this node wants, or nil if it wants none.
// A voter keeps its vote until it is retired, however long it is down.
func (r *Replica) choice() *pb.Epoch {
	voters := r.remaining()
	for _, node := range r.self.Roster.Active() {
		if r.eligible(node.ID) {
			voters = append(voters, node.ID)
		}
	}
	slices.Sort(voters)
	if voters = slices.Compact(voters); len(voters) == 0 || slices.Equal(voters, r.epoch.GetVoters()) {
		return nil
	}
	next := &pb.Epoch{Founded: r.epoch.GetFounded(), Number: r.epoch.GetNumber() + 1, Voters: voters}
	if r.epoch == nil {
		next.Founded = r.host.Now().UnixNano()
	}
	return next
}

// eligible reports whether a node is running, is admitted, and can store.
func (r *Replica) eligible(id string) bool {
	if id == r.self.ID {
		return r.self.Admitted && !r.self.Unstored
	}
	return r.peers[id] != nil && r.peers[id].eligible
}

func (r *Replica) enter(epoch *pb.Epoch) {
	r.epoch, r.next, r.promised, r.accepted, r.stalled, r.recovering = epoch, nil, nil, nil, 0, false
	// Records of format 1 have no epoch, and would lose to those of any cluster.
	for _, record := range r.Records() {
		if record.GetEpoch() == nil {
			record = proto.CloneOf(record)
			record.Epoch = &pb.Epoch{Founded: epoch.GetFounded()}
			r.Keep(record)
		}
	}
}
