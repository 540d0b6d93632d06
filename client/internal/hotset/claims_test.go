package hotset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/wire"
)

// noCaches covers no key, so none is admitted.
type noCaches struct{ Caches }

func (noCaches) Covers(string) bool   { return false }
func (noCaches) Expel(string)         {}
func (noCaches) Fill(string, float64) {}

func newSet() *Set {
	routes := &fleet.Routes{Rules: detector.BuiltIn()}
	return New(Config{Clock: clock.New(), Routes: func() *fleet.Routes { return routes }, Caches: noCaches{}})
}

func list(t testing.TB, names ...string) wire.KeyList {
	keys, err := wire.ListKeys(wire.PackKeys(names))
	require.NoError(t, err)
	return keys
}

func TestAKeyIsHotWhileAnyLinkClaimsIt(t *testing.T) {
	s, first, second := newSet(), &fleet.Link{}, &fleet.Link{}
	s.Claim(first, list(t, "a", "b", "a"), nil, false)
	s.Claim(second, list(t, "a"), nil, false)
	s.Unclaim(first, list(t, "a", "b", "b"))
	require.NotNil(t, s.Get("a"))
	require.Nil(t, s.Get("b"))
	s.Unclaim(second, list(t, "a"))
	require.Nil(t, s.Get("a"))
}

func TestOnlyKeysInUseNeedTicksAndALateReadStillCounts(t *testing.T) {
	s, link := newSet(), &fleet.Link{}
	s.Claim(link, list(t, "read", "unread"), nil, false)
	require.True(t, s.Review(true))
	require.Empty(t, s.Busy)

	k := s.Get("read")
	s.Unclaim(link, list(t, "read"))
	s.Meter(k).Others.Inc()
	require.Len(t, s.Busy, 1)
	require.False(t, s.Review(true))
	report, _ := s.Gather()
	require.Equal(t, []detector.Access{{Key: "read", Count: 1}}, report)
	require.True(t, s.Review(true))
}

func TestAKeyKeepsItsNameWhenItsFrameIsReused(t *testing.T) {
	s, names := newSet(), []string{strings.Repeat("long", slabText)}
	for i := range 10 * slabKeys {
		names = append(names, fmt.Sprint("key:", i))
	}
	packed := wire.PackKeys(names)
	keys, err := wire.ListKeys(packed)
	require.NoError(t, err)
	s.Claim(&fleet.Link{}, keys, nil, false)
	clear(packed.GetKeys())
	for _, name := range names {
		require.NotNil(t, s.Get(name), name)
	}
}
