package replica

import (
	"slices"

	"github.com/hotkey/hotkey/internal/lease"
)

// quorum reports whether the nodes that agree can elect the next voters. Any
// quorum shares a node with every majority that acknowledged a write.
func (r *Replica) quorum(agrees func(id string) bool) bool {
	count := func(ids []string) (n int) {
		for _, id := range ids {
			if agrees(id) {
				n++
			}
		}
		return n
	}
	if r.epoch == nil {
		// With no voters yet, any node may hold records of format 1, or be founding
		// too. Only an admitted node knows who they all are.
		return r.self.Admitted && r.wholeRoster(agrees)
	}
	voters, remaining := r.epoch.GetVoters(), r.remaining()
	// Exactly half will do if the rest are retired, so that one of two can go.
	return 2*count(voters) > len(voters) || 2*len(remaining) == len(voters) && count(remaining) == len(remaining)
}

func (r *Replica) wholeRoster(holds func(id string) bool) bool {
	return !slices.ContainsFunc(r.self.Roster.Active(), func(node lease.Entry) bool { return !holds(node.ID) })
}

func (r *Replica) retired(id string) bool { return r.self.Roster[id].Retired }

// remaining returns the voters that are not retired.
func (r *Replica) remaining() []string {
	return slices.DeleteFunc(slices.Clone(r.epoch.GetVoters()), r.retired)
}

// Lost returns the retired voters if they are the majority, and else nil. Nothing
// can then be written or elected until a node with a later epoch is heard, or
// an operator calls for Recover.
func (r *Replica) Lost() []string {
	voters := r.epoch.GetVoters()
	if 2*len(r.remaining()) >= len(voters) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(voters), func(id string) bool { return !r.retired(id) })
}

// Recover gives up the Lost voters, and any write that only they had. Flush
// begins a new epoch once it has the records of every node of the roster.
//
// A node never does this by itself. It may have slept while nodes were added,
// and what it takes for a majority may be a minority of today's voters.
func (r *Replica) Recover() { r.recovering = r.Lost() != nil }

func (r *Replica) canRecover() bool {
	r.recovering = r.recovering && r.Lost() != nil
	return r.recovering && r.choice() != nil && r.wholeRoster(func(id string) bool {
		return id == r.self.ID || r.peers[id] != nil && r.peers[id].election != nil
	})
}
