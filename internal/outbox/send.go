package outbox

import (
	"context"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// maxSpare bounds the entries that an idle queue keeps room for.
const maxSpare = 16

// writer takes a queue's frames, one at a time.
type writer[T proto.Message] interface {
	// ready reports whether write would return without waiting for the reader.
	ready() bool
	write(frame []entry[T]) error
}

// Serve passes frames of messages to send, and returns why the queue ended. It does
// not wait for a blocked send, because only the return of a gRPC handler frees that.
func (q *Queue[T]) Serve(send func(frame []T) error) error {
	return q.serve(func(frame []entry[T]) error {
		messages := make([]T, len(frame))
		for i := range frame {
			messages[i] = frame[i].message
		}
		return send(messages)
	})
}

// ServeEach is Serve for a stream that has no frames, and uses [Codec]. send also gets what to give the
// stream's SendMsg: the message itself, or the encoding that a group's members share.
func (q *Queue[T]) ServeEach(send func(message T, toSend any) error) error {
	return q.serve(func(frame []entry[T]) error {
		for _, e := range frame {
			var toSend any = e.message
			if e.encoded != nil {
				encoded, err := e.encoded()
				if err != nil {
					return err
				}
				toSend = mem.SliceBuffer(encoded)
			}
			if err := send(e.message, toSend); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q *Queue[T]) serve(out blocking[T]) error {
	q.start(out)
	<-q.ctx.Done()
	return context.Cause(q.ctx)
}

// blocking is a writer that may wait at any time.
type blocking[T proto.Message] func([]entry[T]) error

func (blocking[T]) ready() bool { return false }

func (send blocking[T]) write(frame []entry[T]) error { return send(frame) }

func (q *Queue[T]) start(out writer[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.out = out; q.takeTurn() {
		go q.drain()
	}
}

// Send is Push for a message that somebody waits for. See [Queue.Batch].
func (q *Queue[T]) Send(message T) { q.Batch(func() { q.Push(message) }) }

// Batch holds back what is pushed while work runs, so that it shares a frame. If the stream
// has room, the caller's own goroutine then sends that frame. It never waits for the reader.
func (q *Queue[T]) Batch(work func()) {
	q.mu.Lock()
	ours := q.takeTurn()
	q.mu.Unlock()
	if work(); ours {
		q.flush()
	}
}

func (q *Queue[T]) takeTurn() bool {
	if q.taken || q.out == nil {
		return false
	}
	q.taken = true
	return true
}

// flush ends a turn. It sends one frame if that needs no wait, and leaves the rest to a goroutine.
func (q *Queue[T]) flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending() && len(q.sequences) == 0 && q.out.ready() {
		q.sendNext(q.write)
	}
	// What its group has added meanwhile waits for the next round.
	if q.taken = len(q.entries) > 0 && q.ctx.Err() == nil; q.taken {
		go q.drain()
	}
}

// drain sends until nothing is left, and then ends its turn.
func (q *Queue[T]) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.pending() {
		q.sendNext(q.writeExpanded)
	}
	q.taken = false
}

func (q *Queue[T]) pending() bool {
	q.catchUp()
	return len(q.entries) > 0 && q.ctx.Err() == nil
}

// sendNext lets go of the lock while it sends.
func (q *Queue[T]) sendNext(send func([]entry[T])) {
	entries := q.take()
	q.mu.Unlock()
	send(entries)
	clear(entries)
	q.mu.Lock()
	if cap(entries) <= maxSpare {
		q.spare = entries[:0]
	}
}

func (q *Queue[T]) write(frame []entry[T]) {
	if err := q.out.write(frame); err != nil {
		q.close(err)
	}
}

// writeExpanded is write for entries that may be sequences, to a reader that may stall.
func (q *Queue[T]) writeExpanded(entries []entry[T]) {
	frame, size := make([]entry[T], 0, len(entries)), 0
	write := func() {
		q.setSending(time.Now())
		q.write(frame)
		q.setSending(time.Time{})
		frame, size = frame[:0], 0
	}
	for e := range q.expand(entries) {
		if frame, size = append(frame, e), size+e.size; size >= frameBytes {
			write()
		}
		if q.ctx.Err() != nil {
			return
		}
	}
	if len(frame) > 0 {
		write()
	}
}

func (q *Queue[T]) setSending(since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sending = since
}
