package lease

import "maps"

// Standing is a node's place in the cluster: what it stores, and tells its peers.
type Standing struct {
	ID string
	// Only an admitted node accepts links and invalidations. A stop changes
	// neither this nor the roster, so a restart needs nobody's consent.
	Admitted bool
	Roster   Roster
	// Unstored says that the node could not write this to its disk. It would
	// forget a newcomer at its next start, so it is no witness.
	Unstored bool
}

// Equal reports whether nothing differs.
func (s Standing) Equal(other Standing) bool {
	return s.ID == other.ID && s.Admitted == other.Admitted && s.Unstored == other.Unstored && maps.Equal(s.Roster, other.Roster)
}

// Member is one running node's side of the roster.
//
// After each call that changes Standing, the node must store it, then queue the
// new view on every link, and only then act on it or tell a peer.
type Member struct {
	standing Standing
	expect   int
	peers    map[string]witness // those heard in this generation
}

// witness is what a peer has said that bears on this node's admission.
type witness struct {
	stored   bool // it has stored this node's present generation
	admitted bool
	// It was admitted when first heard, so it is no fellow founder: there is a cluster.
	established bool
}

// Boot starts a node from what it stored, which is nothing for a new one.
// self gives its id, name and addresses. expect is how many nodes, this one
// included, may found a cluster.
func Boot(stored Standing, self Entry, expect int) *Member {
	m := &Member{standing: Standing{ID: self.ID, Admitted: stored.Admitted, Roster: Roster{}}, expect: expect}
	m.standing.Roster.merge(stored.Roster)
	self.Generation = stored.Roster[self.ID].Generation
	m.renew(self)
	m.settle()
	return m
}

// Standing returns a copy of the node's standing.
func (m *Member) Standing() Standing {
	standing := m.standing
	standing.Roster = maps.Clone(standing.Roster)
	return standing
}

// Hear takes in a peer's standing.
func (m *Member) Hear(peer Standing) {
	self := m.self()
	m.standing.Roster.merge(peer.Roster)
	// The peer may know of a run that this node could not store.
	if said := peer.Roster[self.ID]; said.Generation >= self.Generation && said != self {
		// If others hold this node to be gone, clients may hold leases without it.
		m.standing.Admitted = m.standing.Admitted && !said.Retired
		self.Generation = said.Generation
		m.renew(self)
	}
	w, heard := m.peers[peer.ID]
	m.peers[peer.ID] = witness{
		stored:      w.stored || !peer.Unstored && peer.Roster[self.ID] == m.self(),
		admitted:    peer.Admitted,
		established: w.established || !heard && peer.Admitted,
	}
	m.settle()
}

// Forget retires the other nodes of that name, which an operator has declared
// gone for good, and reports whether there were any.
func (m *Member) Forget(name string) (found bool) {
	for id, entry := range m.standing.Roster {
		if entry.Name == name && id != m.standing.ID && !entry.Retired {
			m.standing.Roster.retire(id)
			found = true
		}
	}
	return found
}

// Withdraw gives up the node's admission, which it must then earn again.
func (m *Member) Withdraw() {
	m.standing.Admitted, m.peers = false, map[string]witness{}
}

func (m *Member) self() Entry { return m.standing.Roster[m.standing.ID] }

func (m *Member) renew(self Entry) {
	self.Generation++
	m.standing.Roster[self.ID] = self
	m.peers = map[string]witness{}
}

func (m *Member) settle() {
	m.Forget(m.self().Name) // a name has one running node, so its other ids are lost disks
	m.standing.Admitted = m.standing.Admitted || m.admissible()
}

// admissible reports whether a client that listens to all nodes but one is sure
// to hear of this node: two admitted nodes have stored it, or all the others
// have and one of them is admitted. Or else there is no cluster, and enough
// nodes are here to found one.
func (m *Member) admissible() bool {
	var others, witnesses, admitted int
	founding := true
	for _, node := range m.standing.Roster.Active() {
		if node.ID == m.standing.ID {
			continue
		}
		w := m.peers[node.ID]
		others++
		founding = founding && !w.established
		if w.stored {
			witnesses++
		}
		if w.stored && w.admitted {
			admitted++
		}
	}
	return admitted >= 2 || admitted == 1 && witnesses == others || founding && 1+witnesses >= m.expect
}
