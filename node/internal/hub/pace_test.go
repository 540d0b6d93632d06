package hub

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// pacedFleet links clients. read reports for one of them, and told returns the intervals that it has been given since.
func pacedFleet(t *testing.T, clients int) (a *App, read func(count uint32), told func() []time.Duration) {
	h := servingHub()
	var l *Link
	for range clients {
		var err error
		l, err = h.Attach(&pb.Hello{App: "shop"}, "", outbox.New[*pb.Down](t.Context()))
		require.NoError(t, err)
	}
	told = func() (intervals []time.Duration) {
		for frame := l.queue.Next(); len(frame) > 0; frame = l.queue.Next() {
			for _, message := range frame {
				if pace := message.GetPace(); pace != nil {
					intervals = append(intervals, pace.GetInterval().AsDuration())
				}
			}
		}
		return intervals
	}
	l.app.tick(false)
	told()
	return l.app, func(count uint32) { l.app.Count(l.client, []detector.Access{{Key: "product:7", Count: count}}) }, told
}

func TestASmallFleetReportsSoonerOnlyWhileAKeyIsAboutToTurnHot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, read, told := pacedFleet(t, 8)
		for range 900 {
			read(1)
		}
		require.Empty(t, told())
		for range 100 {
			read(1)
		}
		require.Equal(t, []time.Duration{wire.MinReportGap}, told())

		time.Sleep(hurryFor)
		read(1)
		a.tick(false)
		require.Equal(t, []time.Duration{minInterval}, told())
	})
}

func TestAHurriedFleetStaysWithinANodesReportsASecond(t *testing.T) {
	for clients, want := range map[int][]time.Duration{20: {20 * intervalPerClient}, 100: nil} {
		synctest.Test(t, func(t *testing.T) { // or a stall could outlast the hurry
			_, read, told := pacedFleet(t, clients)
			read(detector.DefaultThreshold - 1)
			require.Equal(t, want, told())
		})
	}
}
