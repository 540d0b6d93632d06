package outbox_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/hotkey/hotkey/internal/outbox"
)

type message = *wrapperspb.BytesValue

func serve(queue *outbox.Queue[message], send func([]message) error) {
	go func() { _ = queue.Serve(send) }()
}

func TestWhatGathersDuringASendSharesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := outbox.New[message](t.Context())
		var frames []string
		serve(queue, func(frame []message) error {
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
				serve(stalled, func([]message) error { <-t.Context().Done(); return nil })
				serve(healthy, func(frame []message) error { received += len(frame); return nil })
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

func TestASequenceKeepsItsPlaceAndIsMadeOnlyAsItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pages = 200 // of 1 MiB, which is three backlogs
		queue, page := outbox.New[message](t.Context()), make([]byte, 1<<20)
		var made int
		var sizes []int
		queue.Push(wrapperspb.Bytes(page[:1]))
		queue.Stream(outbox.Map(slices.Values(make([]int, pages)), func(int) message {
			made++
			assert.LessOrEqual(t, made, len(sizes)+1)
			return wrapperspb.Bytes(page)
		}))
		queue.Push(wrapperspb.Bytes(page[:2]))
		serve(queue, func(frame []message) error {
			for _, m := range frame {
				sizes = append(sizes, len(m.GetValue()))
			}
			return nil
		})
		time.Sleep(time.Hour)
		queue.Push(wrapperspb.Bytes(page[:3]))
		synctest.Wait()
		require.Equal(t, slices.Concat([]int{1}, slices.Repeat([]int{1 << 20}, pages), []int{2, 3}), sizes)
	})
}

func TestAReaderThatNeverFinishesASequenceIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, page := outbox.New[message](t.Context()), wrapperspb.Bytes(make([]byte, 1<<20))
		queue.Stream(slices.Values(slices.Repeat([]message{page}, 1000)))
		serve(queue, func([]message) error { time.Sleep(time.Second); return nil })
		time.Sleep(time.Minute)
		queue.Push(page)
		require.NoError(t, queue.Context().Err())
		time.Sleep(2 * time.Minute)
		queue.Push(page)
		require.Equal(t, outbox.ErrBehind, context.Cause(queue.Context()))
		time.Sleep(time.Second) // for the send in progress
	})
}
