package lease

import (
	"slices"

	"github.com/hotkey/hotkey/ring"
)

// View is what a node acts on: who is in the roster, and who owns each key.
// It never changes.
type View struct {
	Nodes  []Entry  // the active roster, ordered by id
	Owners []string // the ids that Table indexes
	Table  ring.Table
}

// NewView gives the partitions to the roster's live nodes, by their names, so
// that a node with a new disk gets its old share. place is ring.Place.
func NewView(roster Roster, alive func(id string) bool, place func(names []string) ring.Table) *View {
	view := &View{Nodes: roster.Active()}
	var names []string
	for _, node := range view.Nodes {
		if alive(node.ID) && !slices.Contains(names, node.Name) {
			view.Owners = append(view.Owners, node.ID)
			names = append(names, node.Name)
		}
	}
	view.Table = place(names)
	return view
}

// Equal reports whether two views agree in everything.
func (v *View) Equal(other *View) bool {
	return slices.Equal(v.Nodes, other.Nodes) && slices.Equal(v.Owners, other.Owners) && slices.Equal(v.Table, other.Table)
}

// Owner returns the id of the node that owns a key, or "" if there is none.
func (v *View) Owner(key string) string {
	if len(v.Table) == 0 {
		return ""
	}
	return v.Owners[v.Table.Owner(ring.Hash(key))]
}

// Share returns the part of all keys that a node owns, from 0 to 1.
func (v *View) Share(id string) float64 { return v.Table.Share(slices.Index(v.Owners, id)) }

// Node returns the entry of an id, which is zero if the view has none.
func (v *View) Node(id string) Entry {
	if i := slices.IndexFunc(v.Nodes, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return v.Nodes[i]
	}
	return Entry{}
}
