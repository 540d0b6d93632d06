package hub

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/outbox"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// pacedClient is one client of a fleet.
type pacedClient struct{ *Link }

func pacedFleet(t *testing.T, clients int) (c pacedClient) {
	h := servingHub()
	for range clients {
		var err error
		c.Link, err = h.Attach(&pb.Hello{App: "shop"}, "", outbox.New[*pb.Down](t.Context()))
		require.NoError(t, err)
	}
	c.app.tick(false)
	c.told()
	return c
}

func (c pacedClient) read(key string, count uint32) {
	c.app.Count(c.client, []detector.Access{{Key: key, Count: count}})
}

// told returns the awaited keys of each pace that the client has been given since.
func (c pacedClient) told() (awaited [][]uint64) {
	for frame := c.queue.Next(); len(frame) > 0; frame = c.queue.Next() {
		for _, message := range frame {
			if pace := message.GetPace(); pace != nil {
				awaited = append(awaited, pace.GetAwaited())
			}
		}
	}
	return awaited
}

func TestAKeyIsAwaitedForItsLastReadsBeforeItTurnsHot(t *testing.T) {
	// A creeping key is awaited for fewer of its reads than one that leaps.
	for pause, unawaited := range map[time.Duration]int{0: 749, 8 * time.Millisecond: 937} {
		synctest.Test(t, func(t *testing.T) {
			c := pacedFleet(t, 8)
			read := func(times int) {
				for range times {
					time.Sleep(pause)
					c.read("product:7", 1)
				}
			}
			read(unawaited)
			require.Empty(t, c.told())
			read(detector.DefaultThreshold - unawaited - 1)
			require.Equal(t, [][]uint64{{ring.Hash("product:7")}}, c.told())
			read(1)
			c.app.tick(false)
			require.Equal(t, [][]uint64{nil}, c.told())
		})
	}
}

func TestAKeyThatStopsShortIsNoLongerAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := pacedFleet(t, 8)
		c.read("product:7", detector.DefaultThreshold-1)
		time.Sleep(awaitFor)
		c.app.tick(false)
		require.Equal(t, [][]uint64{{ring.Hash("product:7")}, nil}, c.told())
	})
}

func TestManyKeysThatTurnHotAtOnceCostFewMessagesOfPace(t *testing.T) {
	for clients, want := range map[int]int{8: maxAwaited, 200: maxAwaited, 201: 0} {
		c := pacedFleet(t, clients)
		for i := range 100 {
			key := fmt.Sprint("product:", i)
			c.read(key, detector.DefaultThreshold-1)
			c.read(key, 1)
		}
		require.Len(t, c.told(), want)
	}
}

func TestTheIntervalFollowsTheFleetAndTheShortestWindow(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		clients               int
		window, interval, gap time.Duration
	}{
		{8, time.Hour, 50 * ms, ms},
		{8, 4 * time.Second, 20 * ms, ms},
		{8, 100 * ms, 10 * ms, ms},
		{80, 0, 50 * ms, 5 * ms},
		{400, 0, 100 * ms, 25 * ms},
	} {
		rules, err := detector.Compile([]detector.Rule{{Prefix: "product:", Window: test.window}})
		require.NoError(t, err)
		a := pacedFleet(t, test.clients).app
		a.configure(&pb.RuleSet{}, rules, nil)
		a.tick(false)
		require.Equal(t, test.interval, a.pacing.told.GetInterval().AsDuration(), "%+v", test)
		require.Equal(t, test.gap, a.pacing.told.GetEarlyGap().AsDuration(), "%+v", test)
	}
}
