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

func TestAnAdmittedNodeAdmitsWhomItHasStored(t *testing.T) {
	old, fresh := boot(Standing{}, "a", 1), boot(Standing{}, "b", 5)
	fresh.Hear(old.Standing())
	require.False(t, fresh.Standing().Admitted)
	meet(old, fresh)
	require.True(t, fresh.Standing().Admitted)
	require.True(t, boot(fresh.Standing(), "b", 5).Standing().Admitted, "a crash keeps it")
	fresh.Leave()
	require.False(t, boot(fresh.Standing(), "b", 5).Standing().Admitted, "a leave does not")
}

func TestANodeThatHasLeftAdmitsNobody(t *testing.T) {
	leaver, fresh := boot(Standing{}, "a", 1), boot(Standing{}, "b", 2)
	leaver.Leave()
	meet(leaver, fresh)
	require.False(t, fresh.Standing().Admitted)
	require.False(t, leaver.Standing().Admitted)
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
