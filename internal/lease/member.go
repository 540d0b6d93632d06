package lease

import "maps"

// Standing is a node's place in the cluster: what it stores, and tells its peers.
type Standing struct {
	ID string
	// Only an admitted node accepts links and invalidations.
	Admitted bool
	Roster   Roster
}

// Equal reports whether nothing differs.
func (s Standing) Equal(other Standing) bool {
	return s.ID == other.ID && s.Admitted == other.Admitted && maps.Equal(s.Roster, other.Roster)
}

// Member is one running node's side of the roster.
//
// After each call that changes Standing, the node must store it, then queue the
// new view on every link, and only then act on it or tell a peer.
type Member struct {
	standing  Standing
	expect    int
	witnesses map[string]bool // peers that have stored this generation
	leaving   bool
}

// Boot starts a node from what it stored, which is nothing for a new one.
// self gives its id, name and addresses. A node that is not admitted yet waits
// for an admitted node to store it, or for expect nodes, itself included.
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
	if m.leaving {
		return
	}
	if heard := m.self(); heard != self {
		// Others hold this node to be gone, so clients may hold leases without it.
		self.Generation = max(self.Generation, heard.Generation)
		m.standing.Admitted = false
		m.renew(self)
	} else if peer.Roster[self.ID] == self && !peer.Roster[peer.ID].Retired {
		// A peer that has left is no witness: clients no longer ask it who is here.
		m.witnesses[peer.ID] = true
		m.standing.Admitted = m.standing.Admitted || peer.Admitted
	}
	m.settle()
}

// Leave retires the node. From then on it answers for nothing and admits nobody.
func (m *Member) Leave() {
	m.leaving, m.standing.Admitted = true, false
	m.standing.Roster.retire(m.standing.ID)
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

func (m *Member) self() Entry { return m.standing.Roster[m.standing.ID] }

func (m *Member) renew(self Entry) {
	self.Generation++
	m.standing.Roster[self.ID] = self
	m.witnesses = map[string]bool{}
}

func (m *Member) settle() {
	m.Forget(m.self().Name) // a name has one running node, so its other ids are lost disks
	if 1+len(m.witnesses) >= m.expect {
		m.standing.Admitted = true
	}
}
