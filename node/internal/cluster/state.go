package cluster

import "github.com/hotkey/hotkey/internal/lease"

// State is the cluster at one moment. It never changes.
type State struct {
	// View gives the partitions to the nodes that serve.
	View *lease.View
	// Serving says that this node is admitted, has done waiting for its vote, and is not stopping.
	Serving bool
	// Live and Missing divide the roster's nodes by what gossip says of them.
	Live, Missing []lease.Entry
	// Storing says that this node can write to its disk, and Voting that it is
	// one of those whose majority confirms changes of rules and pins.
	Storing, Voting bool

	peers map[string]*peer
}

// MissingEffect tells an operator what the missing nodes cost. It is empty if there are none.
func (s *State) MissingEffect() string {
	const (
		unleased    = "Clients have no lease, and keep each value for at most 4 s."
		unconfirmed = "Invalidations are unconfirmed, as each needs two nodes."
	)
	switch alone := len(s.Live) < 2; {
	case len(s.Missing) == 0:
		return ""
	case len(s.Missing) == 1 && alone:
		return unconfirmed
	case len(s.Missing) == 1:
		return "Clients keep their leases, and reload only its share of the values, once. A second missing node would end the leases."
	case alone:
		return unleased + " " + unconfirmed
	}
	return unleased
}
