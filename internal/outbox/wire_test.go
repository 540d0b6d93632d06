package outbox_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/outbox"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// stream stands in for gRPC, and keeps each frame until it is read.
type stream struct {
	*outbox.Queue[*pb.Down]
	t      *testing.T
	frames chan mem.BufferSlice
}

func connect(t *testing.T) *stream {
	s := &stream{outbox.New[*pb.Down](t.Context()), t, make(chan mem.BufferSlice, 1)}
	s.Connect(func(message any) error {
		frame, err := outbox.Codec().Marshal(message)
		assert.Empty(t, s.frames, "a second frame could block the sender")
		s.frames <- frame
		return err
	}, func() proto.Message { return &pb.LinkResponse{Invalidations: 7} })
	return s
}

func (s *stream) read() (pongs []int64) {
	encoded, frame := <-s.frames, &pb.LinkResponse{}
	defer encoded.Free()
	require.NoError(s.t, outbox.Codec().Unmarshal(encoded, frame))
	require.EqualValues(s.t, 7, frame.GetInvalidations())
	for _, message := range frame.GetMessages() {
		pongs = append(pongs, message.GetPong())
	}
	return pongs
}

func pong(n int64) *pb.Down { return &pb.Down{Body: &pb.Down_Pong{Pong: n}} }

func TestABatchIsSentByItsCallerButNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := connect(t)
		synctest.Wait()
		s.Batch(func() { s.Push(pong(1)); s.Send(pong(2)) })
		require.Len(t, s.frames, 1)
		s.Send(pong(3))
		require.Equal(t, []int64{1, 2}, s.read())
		require.Equal(t, []int64{3}, s.read())

		s.Send(pong(4))
		synctest.Wait()
		s.Send(pong(5))
		time.Sleep(time.Minute)
		s.Send(pong(6))
		require.Equal(t, outbox.ErrBehind, context.Cause(s.Context()))
	})
}

func TestAGroupsMessagesKeepTheirPlaceAmongAMembersOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // or a pause of the machine would count as a stalled reader
		var group outbox.Group[*pb.Down]
		var readers sync.WaitGroup
		defer readers.Wait()
		var members []*stream
		var want []int64
		for n := range int64(3000) {
			want = append(want, n)
		}
		for range 4 {
			s := connect(t)
			group.Add(s.Queue)
			members = append(members, s)
			readers.Go(func() {
				var got []int64
				for len(got) < len(want) {
					got = append(got, s.read()...)
				}
				assert.Equal(t, want, got)
			})
		}
		for n := range slices.Chunk(want, 3) {
			group.Push(pong(n[0]))
			for _, s := range members {
				s.Send(pong(n[1]))
			}
			group.Stream(outbox.Map(slices.Values(n[2:]), pong))
		}
	})
}

func TestAGroupGathersMessagesOnlyWhileItStaysBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const write = 10 * time.Millisecond
		var group outbox.Group[*pb.Down]
		var began []time.Duration
		queue, start := outbox.New[*pb.Down](t.Context()), time.Now()
		queue.Connect(func(frame any) error {
			if began = append(began, time.Since(start)/write); len(began) < 4 {
				group.Push(pong(1))
			}
			time.Sleep(write)
			frame.(mem.Buffer).Free()
			return nil
		}, func() proto.Message { return nil })
		synctest.Wait()
		group.Add(queue)
		group.Push(pong(1))
		time.Sleep(time.Second)
		synctest.Wait()
		require.Equal(t, []time.Duration{0, 1, 3, 5}, began)
	})
}

func TestALaterMessageJoinsTheNextOrElseGoesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group outbox.Group[*pb.Down]
		s := connect(t)
		synctest.Wait()
		group.Add(s.Queue)
		group.PushLater(pong(1))
		synctest.Wait()
		require.Empty(t, s.frames)
		group.Push(pong(2))
		start := time.Now()
		require.Equal(t, []int64{1, 2}, s.read())
		require.Zero(t, time.Since(start))

		group.PushLater(pong(3))
		require.Equal(t, []int64{3}, s.read())
	})
}

func TestALaterMessageWaitsByTheSizeOfItsGroupHoweverManyFollow(t *testing.T) {
	for members, wait := range map[int]time.Duration{10: time.Millisecond, 2000: 100 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var group outbox.Group[*pb.Down]
			for range members - 1 {
				group.Add(outbox.New[*pb.Down](t.Context()))
			}
			s, start := connect(t), time.Now()
			synctest.Wait()
			group.Add(s.Queue)
			group.PushLater(pong(1))
			time.Sleep(wait / 2)
			group.PushLater(pong(2))
			require.Equal(t, []int64{1, 2}, s.read())
			require.Equal(t, wait, time.Since(start))
		})
	}
}

func TestAMembersOwnMessageTakesALaterOneAlongAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group outbox.Group[*pb.Down]
		s, start := connect(t), time.Now()
		synctest.Wait()
		group.Add(s.Queue)
		group.PushLater(pong(1))
		s.Send(pong(2))
		require.Equal(t, []int64{1, 2}, s.read())
		group.PushLater(pong(3))
		s.Push(pong(4))
		require.Equal(t, []int64{3, 4}, s.read())
		require.Zero(t, time.Since(start))
	})
}

func TestAGroupKeepsTheMembersThatWereNotRemoved(t *testing.T) {
	var group outbox.Group[*pb.Down]
	var queues []*outbox.Queue[*pb.Down]
	for i := range 5 {
		queues = append(queues, outbox.New[*pb.Down](t.Context()))
		group.Add(queues[i])
	}
	for _, i := range []int{1, 4, 2} {
		group.Remove(queues[i])
	}
	require.True(t, slices.Equal([]*outbox.Queue[*pb.Down]{queues[0], queues[3]}, slices.Collect(group.All())))
}
