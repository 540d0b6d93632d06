package fleet

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestALargeFleetSpreadsItsFirstAttemptsEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients = 1000
		router, lost := NewRouter(clock.New(), detector.BuiltIn()), &Link{ID: "lost"}
		router.Show(lost, &lease.View{})
		router.SetPace(lost, Pace{Clients: clients})
		router.Remove(lost)
		close(router.everReady)

		var mu sync.Mutex
		perTenth, start := map[time.Duration]int{}, time.Now()
		f := New(t.Context(), Config{Router: router, Open: func(context.Context, *pb.Hello) Session {
			mu.Lock()
			defer mu.Unlock()
			perTenth[time.Since(start).Truncate(100*time.Millisecond)]++
			runtime.Goexit() // the attempt need not go on to dial
			return nil
		}})
		var attempts sync.WaitGroup
		for range clients {
			attempts.Go(func() { f.keepLinking(t.Context(), &node{}) })
		}
		attempts.Wait()
		require.Less(t, slices.Max(slices.Collect(maps.Values(perTenth))), clients/7)
		require.LessOrEqual(t, time.Since(start), maxBackoff)
	})
}
