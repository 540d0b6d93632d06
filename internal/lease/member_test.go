package lease

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// boot starts a node whose name is the first letter of its id.
func boot(stored Standing, id string, expect int) *Member {
	return Boot(stored, Entry{ID: id, Name: id[:1]}, expect)
}

func meet(a, b *Member) {
	for range 3 {
		a.Hear(b.Standing())
		b.Hear(a.Standing())
	}
}

func activeIDs(m *Member) (ids []string) {
	for _, entry := range m.Standing().Roster.Active() {
		ids = append(ids, entry.ID)
	}
	return ids
}

func TestNewNodesWaitForAsManyAsTheyExpect(t *testing.T) {
	a, b, c := boot(Standing{}, "a", 3), boot(Standing{}, "b", 3), boot(Standing{}, "c", 3)
	meet(a, b)
	require.False(t, a.Standing().Admitted)
	meet(a, c)
	require.True(t, a.Standing().Admitted)
}

// founded returns admitted nodes that all know each other.
func founded(ids ...string) (members []*Member) {
	for _, id := range ids {
		members = append(members, boot(Standing{}, id, len(ids)))
	}
	for range 2 {
		for i, a := range members {
			for _, b := range members[:i] {
				meet(a, b)
			}
		}
	}
	return members
}

func TestTheOnlyNodeAdmitsWhomItHasStored(t *testing.T) {
	old, fresh := boot(Standing{}, "a", 1), boot(Standing{}, "b", 5)
	fresh.Hear(old.Standing())
	require.False(t, fresh.Standing().Admitted)
	meet(old, fresh)
	require.True(t, fresh.Standing().Admitted)
	require.True(t, boot(fresh.Standing(), "b", 5).Standing().Admitted, "a restart keeps it")
}

func TestItTakesTwoAdmittedNodes(t *testing.T) {
	old, fresh, other := founded("a", "b", "c"), boot(Standing{}, "d", 2), boot(Standing{}, "e", 2)
	meet(old[0], fresh)
	require.False(t, fresh.Standing().Admitted)
	meet(old[0], other)
	meet(fresh, other)
	require.False(t, fresh.Standing().Admitted, "nodes that have reached a cluster found none")
	meet(old[1], fresh)
	require.True(t, fresh.Standing().Admitted)
}

func TestOneAdmittedNodeDoesIfAllOthersAgree(t *testing.T) {
	a, b, c := founded("a", "b1", "c1")[0], boot(Standing{}, "b2", 2), boot(Standing{}, "c2", 2)
	meet(a, b)
	meet(a, c)
	require.False(t, b.Standing().Admitted)
	meet(b, c)
	require.True(t, b.Standing().Admitted)
}

func TestANodeThatCannotStoreIsNoWitness(t *testing.T) {
	old, fresh := boot(Standing{}, "a", 1), boot(Standing{}, "b", 2)
	old.Hear(fresh.Standing())
	said := old.Standing()
	said.Unstored = true
	fresh.Hear(said)
	require.False(t, fresh.Standing().Admitted)
}

func TestAStartThatWasNotStoredCostsNoAdmission(t *testing.T) {
	old := founded("a", "b", "c")
	disk := old[1].Standing()
	for _, address := range []string{"first", "second", "third"} {
		b := Boot(disk, Entry{ID: "b", Name: "b", Address: address}, 2)
		meet(old[0], b)
		require.True(t, b.Standing().Admitted)
		require.Equal(t, address, old[0].Standing().Roster["b"].Address)
	}
}

func TestNodesThatStoredThemselvesAsRetiredFoundTheClusterAgain(t *testing.T) {
	var back []*Member
	for _, m := range founded("a", "b", "c")[:2] {
		disk := m.Standing()
		disk.Admitted = false
		disk.Roster.retire(disk.ID)
		back = append(back, boot(disk, disk.ID, 2))
	}
	meet(back[0], back[1])
	for _, m := range back {
		require.True(t, m.Standing().Admitted)
		require.Equal(t, []string{"a", "b", "c"}, activeIDs(m))
	}
}

func TestANewDiskRetiresTheOldIDOfItsName(t *testing.T) {
	a := boot(Standing{}, "a", 1)
	meet(a, boot(Standing{}, "b1", 2))
	meet(a, boot(Standing{}, "b2", 2))
	require.Equal(t, []string{"a", "b2"}, activeIDs(a))
}

func TestANodeForgottenByMistakeAsksToBeAdmittedAgain(t *testing.T) {
	a, b := boot(Standing{}, "a", 1), boot(Standing{}, "b", 2)
	meet(a, b)
	require.False(t, a.Forget("a"))
	require.True(t, a.Forget("b"))
	require.Equal(t, []string{"a"}, activeIDs(a))
	b.Hear(a.Standing())
	require.False(t, b.Standing().Admitted)
	meet(a, b)
	require.True(t, b.Standing().Admitted)
	require.Equal(t, []string{"a", "b"}, activeIDs(a))
}
