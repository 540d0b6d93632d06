package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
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

func TestAQuickerPaceEndsWithTheLinkThatAskedForIt(t *testing.T) {
	for _, calmNodes := range []int{0, 2} {
		r := NewRouter(clock.New(), detector.BuiltIn())
		tell := func(interval time.Duration) *Link {
			link := &Link{}
			r.Show(link, &lease.View{})
			r.SetPace(link, Pace{Clients: 8, Interval: interval})
			return link
		}
		hurried := tell(wire.MinReportGap)
		for range calmNodes {
			tell(wire.MinCalmInterval)
		}
		require.Equal(t, wire.MinReportGap, r.Routes().Pace.Interval)
		r.Remove(hurried)
		require.Equal(t, wire.MinCalmInterval, r.Routes().Pace.Interval)
	}
}
