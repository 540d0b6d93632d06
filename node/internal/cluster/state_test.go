package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
)

func TestTheEffectOfMissingNodesGoesByHowManyAreLeft(t *testing.T) {
	for _, test := range []struct {
		live, missing         int
		unleased, unconfirmed bool
	}{{2, 1, false, false}, {1, 1, false, true}, {3, 2, true, false}, {1, 2, true, true}} {
		state := State{Live: make([]lease.Entry, test.live), Missing: make([]lease.Entry, test.missing)}
		require.NotEmpty(t, state.MissingEffect())
		require.Equal(t, test.unleased, strings.Contains(state.MissingEffect(), "no lease"), "%+v", test)
		require.Equal(t, test.unconfirmed, strings.Contains(state.MissingEffect(), "unconfirmed"), "%+v", test)
	}
	require.Empty(t, (&State{Live: make([]lease.Entry, 1)}).MissingEffect())
}
