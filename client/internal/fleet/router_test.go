package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
)

func TestANodeThatFewClientsHaveReachedDoesNotShrinkTheFleet(t *testing.T) {
	r := NewRouter(clock.New(), detector.BuiltIn())
	steady, restarted := &Link{ID: "steady"}, &Link{ID: "restarted"}
	tell := func(link *Link, clients uint32) uint32 {
		r.Show(link, &lease.View{})
		r.SetPace(link, Pace{Clients: clients})
		return r.Routes().Pace.Clients
	}
	lose := func(link *Link) uint32 {
		r.Remove(link)
		return r.Routes().Pace.Clients
	}
	require.EqualValues(t, 100, tell(steady, 100))
	require.EqualValues(t, 100, tell(restarted, 1))
	require.EqualValues(t, 100, tell(restarted, 50))
	require.EqualValues(t, 60, tell(steady, 60))
	require.EqualValues(t, 50, lose(steady))
	require.EqualValues(t, 50, lose(restarted), "the last word stands")
}

func TestKeysAreAwaitedWhileTheLinkThatNamedThemLasts(t *testing.T) {
	r := NewRouter(clock.New(), detector.BuiltIn())
	tell := func(awaited ...uint64) *Link {
		link := &Link{}
		r.Show(link, &lease.View{})
		r.SetPace(link, Pace{Clients: 8, Awaited: awaited})
		return link
	}
	calm := tell()
	require.Empty(t, r.Awaits())
	first, second := tell(1, 2), tell(3)
	require.Len(t, r.Awaits(), 1)
	require.ElementsMatch(t, []uint64{1, 2, 3}, r.Routes().Pace.Awaited)
	r.Remove(first)
	r.Remove(calm)
	require.Equal(t, []uint64{3}, r.Routes().Pace.Awaited)
	r.Remove(second)
	require.Empty(t, r.Routes().Pace.Awaited)
}
