// Package outbox is the ordered, bounded queue in front of a gRPC stream.
// Producers never wait for the network, and whatever gathers during one send
// shares the next.
package outbox

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	// A reader has fallen behind when this much waits for it, or when one frame
	// has taken it this long. The first is large enough for a whole hot set.
	maxBacklog = 64 << 20
	maxStall   = 5 * time.Second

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

	mu       sync.Mutex
	messages []T
	sizes    []int
	backlog  int
	sending  time.Time // when the send in progress began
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
func (q *Queue[T]) Push(message T) { q.push(message, proto.Size(message)) }

func (q *Queue[T]) push(message T, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.behind(maxBacklog, maxStall) {
		q.close(ErrBehind)
	}
	if q.ctx.Err() != nil {
		return
	}
	q.messages, q.sizes = append(q.messages, message), append(q.sizes, size+messageOverhead)
	q.backlog += size + messageOverhead
	select {
	case q.wake <- struct{}{}:
	default:
	}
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
	for q.ctx.Err() == nil {
		if frame := q.next(); len(frame) > 0 {
			if err := send(frame); err != nil {
				q.close(err)
			}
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

func (q *Queue[T]) next() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.messages) == 0 {
		q.messages, q.sizes, q.sending = nil, nil, time.Time{}
		return nil
	}
	n, size := 0, 0
	for ; n < len(q.messages) && size < frameBytes; n++ {
		size += q.sizes[n]
	}
	frame := q.messages[:n:n]
	q.messages, q.sizes = q.messages[n:], q.sizes[n:]
	q.backlog -= size
	q.sending = time.Now()
	return frame
}
