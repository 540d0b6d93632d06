package outbox_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/hotkey/hotkey/internal/outbox"
)

type message = *wrapperspb.BytesValue

func TestWhatGathersDuringASendSharesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := outbox.New[message](t.Context())
		var frames []string
		go queue.Drain(func(frame []message) error {
			text := ""
			for _, m := range frame {
				text += string(m.GetValue()[:1])
			}
			frames = append(frames, text)
			time.Sleep(time.Second)
			return nil
		})
		for _, name := range "abcdef" {
			size := 1
			if name == 'd' {
				size = 1 << 20 // ends its frame
			}
			queue.Push(wrapperspb.Bytes(append([]byte{byte(name)}, make([]byte, size)...)))
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		require.Equal(t, []string{"a", "bcd", "ef"}, frames)
		require.NoError(t, queue.Context().Err())
	})
}

func TestAReaderThatFallsBehindIsDroppedAlone(t *testing.T) {
	for name, load := range map[string]struct {
		size  int
		pause time.Duration
	}{"by bytes": {1 << 20, time.Millisecond}, "by time": {1, 100 * time.Millisecond}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stalled, healthy := outbox.New[message](t.Context()), outbox.New[message](t.Context())
				received := 0
				go stalled.Drain(func([]message) error { <-t.Context().Done(); return nil })
				go healthy.Drain(func(frame []message) error { received += len(frame); return nil })
				var group outbox.Group[message]
				group.Add(stalled)
				group.Add(healthy)
				m := wrapperspb.Bytes(make([]byte, load.size))
				for range 100 {
					group.Push(m)
					time.Sleep(load.pause)
				}
				synctest.Wait()
				require.Equal(t, outbox.ErrBehind, context.Cause(stalled.Context()))
				require.Equal(t, 100, received)
			})
		})
	}
}
