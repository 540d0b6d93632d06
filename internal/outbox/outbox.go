// Package outbox is the ordered, bounded queue in front of a gRPC stream.
// Producers never wait for the network, and whatever gathers during one send
// shares the next.
package outbox

import (
	"context"
	"iter"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/signal"
)

const (
	// A reader has fallen behind when this much waits for it, when one frame has
	// taken it this long, or when a sequence has waited for it this long.
	maxBacklog = 64 << 20
	maxStall   = 5 * time.Second
	maxWait    = 2 * time.Minute

	frameBytes      = 256 << 10
	messageOverhead = 64
)

// ErrBehind ends a queue whose reader does not keep up.
var ErrBehind = status.Error(codes.ResourceExhausted, "disconnected: this reader fell too far behind")

// Queue holds the messages of one stream. Several queues may hold the same
// message, so nobody may change one after pushing it.
type Queue[T proto.Message] struct {
	ctx   context.Context
	close context.CancelCauseFunc
	wake  chan struct{}

	mu        sync.Mutex
	entries   []entry[T]
	backlog   int
	sending   time.Time   // when the send in progress began
	sequences []time.Time // when each that is not yet sent was queued
}

// entry is one message, or else a sequence of them.
type entry[T any] struct {
	message  T
	size     int
	sequence iter.Seq[T]
}

// New returns a queue that ends with ctx at the latest.
func New[T proto.Message](ctx context.Context) *Queue[T] {
	q := &Queue[T]{wake: make(chan struct{}, 1)}
	q.ctx, q.close = context.WithCancelCause(ctx)
	return q
}

// Context ends when the queue does, with the reason as its cause.
func (q *Queue[T]) Context() context.Context { return q.ctx }

// Close ends the queue. What it has not sent is lost.
func (q *Queue[T]) Close(reason error) { q.close(reason) }

// Push adds a message, or ends the queue if its reader has fallen behind.
// So a reader sees an unbroken prefix of what was pushed.
func (q *Queue[T]) Push(message T) { q.add(single(message)) }

// Stream is Push for more messages than the queue could hold, such as a
// snapshot. They keep their place in the order, but each is made only when the
// reader is ready for it. So the sequence runs later, under none of the
// caller's locks, and must read only what never changes.
func (q *Queue[T]) Stream(messages iter.Seq[T]) { q.add(streamed(messages)) }

func single[T proto.Message](message T) entry[T] {
	return entry[T]{message: message, size: proto.Size(message) + messageOverhead}
}

func streamed[T any](messages iter.Seq[T]) entry[T] {
	return entry[T]{sequence: messages, size: messageOverhead}
}

func (q *Queue[T]) add(e entry[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.behind(maxBacklog, maxStall) || len(q.sequences) > 0 && time.Since(q.sequences[0]) > maxWait {
		q.close(ErrBehind)
	}
	if q.ctx.Err() != nil {
		return
	}
	q.entries = append(q.entries, e)
	q.backlog += e.size
	if e.sequence != nil {
		q.sequences = append(q.sequences, time.Now())
	}
	signal.Send(q.wake)
}

// Behind reports whether more than backlog bytes wait, or a send has been
// blocked for longer than stall.
func (q *Queue[T]) Behind(backlog int, stall time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.behind(backlog, stall)
}

func (q *Queue[T]) behind(backlog int, stall time.Duration) bool {
	return q.backlog > backlog || !q.sending.IsZero() && time.Since(q.sending) > stall
}

// Drain passes frames of messages to send until the queue ends.
func (q *Queue[T]) Drain(send func(frame []T) error) {
	var frame []T
	size := 0
	flush := func() {
		if len(frame) > 0 && q.ctx.Err() == nil {
			q.setSending(time.Now())
			if err := send(frame); err != nil {
				q.close(err)
			}
			q.setSending(time.Time{})
		}
		frame, size = nil, 0
	}
	gather := func(e entry[T]) {
		if frame, size = append(frame, e.message), size+e.size; size >= frameBytes {
			flush()
		}
	}
	for q.ctx.Err() == nil {
		entries := q.take()
		for _, e := range entries {
			if e.sequence == nil {
				gather(e)
				continue
			}
			for message := range e.sequence {
				if gather(single(message)); q.ctx.Err() != nil {
					return
				}
			}
			q.endSequence()
		}
		if flush(); len(entries) > 0 {
			continue
		}
		select {
		case <-q.wake:
		case <-q.ctx.Done():
		}
	}
}

// Serve is Drain for a gRPC handler, and returns why the queue ended. It does
// not wait for a blocked send, because only the handler's return frees that.
func (q *Queue[T]) Serve(send func(frame []T) error) error {
	go q.Drain(send)
	<-q.ctx.Done()
	return context.Cause(q.ctx)
}

// take removes about a frame's worth of entries.
func (q *Queue[T]) take() []entry[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, size := 0, 0
	for ; n < len(q.entries) && size < frameBytes; n++ {
		size += q.entries[n].size
	}
	taken := q.entries[:n:n]
	if q.entries = q.entries[n:]; len(q.entries) == 0 {
		q.entries = nil // or its array would keep what was sent
	}
	q.backlog -= size
	return taken
}

func (q *Queue[T]) setSending(since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sending = since
}

func (q *Queue[T]) endSequence() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sequences = q.sequences[1:]
}
