// Package lease is the logic that keeps local caches fresh through crashes and
// partitions, with no consensus: a client links to every node, and checks for
// itself that they agree. docs/guarantees.md has the argument.
//
// The package is passive. It takes events and the time, so that nodes, clients
// and the simulation all run the same code.
package lease

import (
	"cmp"
	"maps"
	"slices"
)

// maxRetired bounds a roster. Dropping a retired entry is safe: at worst the
// node comes back into the roster as missing, and is declared gone again.
const maxRetired = 4096

// Entry is what is known of the node that owns one data directory.
type Entry struct {
	ID, Name string
	// Only the node itself raises Generation: at each start, and to come back
	// from retirement. Anyone may set Retired, for that generation.
	Generation             uint64
	Retired                bool
	Address, GossipAddress string
}

func (e Entry) newerThan(other Entry) bool {
	if e.Generation != other.Generation {
		return e.Generation > other.Generation
	}
	return e.Retired && !other.Retired
}

// Roster lists, by id, every node that may be answering invalidations.
type Roster map[string]Entry

// merge takes in all of another roster. Order and repetition do not matter.
func (r Roster) merge(other Roster) {
	for id, entry := range other {
		if known, ok := r[id]; !ok || entry.newerThan(known) {
			r[id] = entry
		}
	}
	if len(r) > maxRetired {
		retired := slices.DeleteFunc(r.Entries(), func(e Entry) bool { return !e.Retired })
		for _, entry := range retired[min(maxRetired, len(retired)):] {
			delete(r, entry.ID)
		}
	}
}

func (r Roster) retire(id string) {
	entry := r[id]
	entry.Retired = true
	r[id] = entry
}

// Entries returns all entries, ordered by id.
func (r Roster) Entries() []Entry {
	return slices.SortedFunc(maps.Values(r), func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
}

// Active returns the entries that are not retired, ordered by id.
func (r Roster) Active() []Entry {
	return slices.DeleteFunc(r.Entries(), func(e Entry) bool { return e.Retired })
}
