package lease

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/ring"
)

func viewOf(alive ...string) *View {
	roster := Roster{"a": {ID: "a", Name: "a"}, "b": {ID: "b", Name: "b"}}
	return NewView(roster, func(id string) bool { return slices.Contains(alive, id) }, ring.Place)
}

func TestAViewGivesKeysToLiveNodesOnly(t *testing.T) {
	view := viewOf("b")
	require.Len(t, view.Nodes, 2)
	require.Equal(t, "b", view.Owner("k"))
	require.Zero(t, view.Share("a"))
	require.Empty(t, viewOf().Owner("k"))
}

func TestALeaseNeedsEveryNodeToShowOneView(t *testing.T) {
	var h Holder
	view := viewOf("a", "b")
	h.Show("a", view)
	h.Pong("a", time.Second)
	require.Nil(t, h.Lease(), "b has no link")
	h.Show("b", viewOf("b"))
	h.Pong("b", 2*time.Second)
	require.Nil(t, h.Lease(), "b disagrees")
	h.Show("b", view)

	stamp := NewStamp(0, h.Lease(), true)
	require.Equal(t, time.Second, stamp.Proven(), "the oldest ping")
	require.Zero(t, NewStamp(0, h.Lease(), false).Proven())

	h.Break("b")
	h.Show("b", view)
	h.Pong("a", time.Minute)
	h.Pong("b", time.Minute)
	require.NotNil(t, h.Lease())
	require.True(t, stamp.Fresh(time.Second+Term-1))
	require.False(t, stamp.Fresh(time.Second+Term), "a new lease does not revive old values")
	require.True(t, NewStamp(0, Forever(), true).Fresh(1000*time.Hour))
}

func TestCooledRemembersForATermEvenWhenItOverflows(t *testing.T) {
	for _, keys := range []int{1, maxCooled + 10} {
		var c Cooled
		for i := range keys {
			c.Add(0, strconv.Itoa(i))
		}
		require.False(t, c.Expire(Term-1))
		require.True(t, c.Has(Term-1, "0"))
		require.Equal(t, keys > maxCooled, c.Has(0, "other"))
		require.LessOrEqual(t, len(c.until), maxCooled)
		require.False(t, c.Has(Term, "0"))
		require.True(t, c.Expire(Term))
	}
}
