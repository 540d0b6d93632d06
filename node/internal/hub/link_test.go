package hub

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestAClientThatReplacesAnotherBetweenTwoTicksLearnsThatItIsAlone(t *testing.T) {
	h := servingHub()
	attach := func() *Link {
		l, err := h.Attach(&pb.Hello{App: "shop"}, "", outbox.New[*pb.Down](t.Context()))
		require.NoError(t, err)
		return l
	}
	old := attach()
	old.app.tick(false)
	l := attach()
	old.Detach()
	l.app.tick(false)

	var clients uint32
	_ = l.queue.Serve(func(frame []*pb.Down) error {
		for _, message := range frame {
			if pace := message.GetPace(); pace != nil {
				clients = pace.GetClients()
			}
		}
		l.queue.Close(nil)
		return nil
	})
	require.EqualValues(t, 1, clients)
}

func TestASilentLinkEndsAtTheFirstTickAfterItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		h.config.Log = slog.New(slog.DiscardHandler)
		l, err := h.Attach(&pb.Hello{App: "shop"}, "", outbox.New[*pb.Down](t.Context()))
		require.NoError(t, err)
		tick := func() { time.Sleep(TickEvery); l.app.tick(false) }
		tick()
		tick()
		start := time.Now()
		l.app.Invalidate(Invalidation{Prefixes: []string{"product:"}}, nil, func(error) {})
		for l.queue.Context().Err() == nil {
			tick()
		}
		require.Equal(t, lease.AckTimeout, time.Since(start))
	})
}
