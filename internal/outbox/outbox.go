// Package outbox is the ordered, bounded queue in front of a gRPC stream.
// Producers never wait for the network, and whatever gathers during one send
// shares the next. An idle queue has no goroutine.
package outbox

import (
	"context"
	"iter"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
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
	place int // among the members of its group, whose lock guards it

	mu        sync.Mutex
	entries   []entry[T]
	spare     []entry[T] // empty, for when entries is taken
	backlog   int
	unread    *post[T]    // its place in its group's log, if it has a group
	sequences []time.Time // when each that is not yet sent was queued
	out       writer[T]   // nil until the queue is served
	taken     bool        // somebody has the turn to send
	sending   time.Time   // when the send in progress began, if it may block
}

// entry is one message, or else a sequence of them.
type entry[T proto.Message] struct {
	message  T
	size     int
	encoded  func() ([]byte, error) // if many queues share the work of encoding it
	sequence iter.Seq[T]
}

// New returns a queue that ends with ctx at the latest.
func New[T proto.Message](ctx context.Context) *Queue[T] {
	q := &Queue[T]{}
	q.ctx, q.close = context.WithCancelCause(ctx)
	return q
}

// Context ends when the queue does, with the reason as its cause.
func (q *Queue[T]) Context() context.Context { return q.ctx }

// Close ends the queue. What it has not sent is lost.
func (q *Queue[T]) Close(reason error) { q.close(reason) }

// Push adds a message, or ends the queue if its reader has fallen behind.
// So a reader sees an unbroken prefix of what was pushed.
func (q *Queue[T]) Push(message T) { q.push(single(message)) }

// Stream is Push for more messages than the queue could hold, such as a
// snapshot. They keep their place in the order, but each is made only when the
// reader is ready for it. So the sequence runs later, under none of the
// caller's locks, and must read only what never changes.
func (q *Queue[T]) Stream(messages iter.Seq[T]) { q.push(streamed(messages)) }

func single[T proto.Message](message T) entry[T] {
	return entry[T]{message: message, size: proto.Size(message) + messageOverhead}
}

func streamed[T proto.Message](messages iter.Seq[T]) entry[T] {
	return entry[T]{sequence: messages, size: messageOverhead}
}

func (q *Queue[T]) push(e entry[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.catchUp()
	if q.add(e); q.takeTurn() {
		go q.drain()
	}
}

func (q *Queue[T]) add(e entry[T]) {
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
}

// Behind reports whether more than backlog bytes wait, or a send has been
// blocked for longer than stall.
func (q *Queue[T]) Behind(backlog int, stall time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.catchUp()
	return q.behind(backlog, stall)
}

func (q *Queue[T]) behind(backlog int, stall time.Duration) bool {
	return q.backlog > backlog || !q.sending.IsZero() && time.Since(q.sending) > stall
}

// Next returns what is queued, for a caller that carries it by itself and so does not serve the queue.
func (q *Queue[T]) Next() (messages []T) {
	q.mu.Lock()
	q.catchUp()
	entries := q.take()
	q.mu.Unlock()
	for e := range q.expand(entries) {
		messages = append(messages, e.message)
	}
	return messages
}

// take removes about a frame's worth of entries.
func (q *Queue[T]) take() []entry[T] {
	n, size := 0, 0
	for ; n < len(q.entries) && size < frameBytes; n++ {
		size += q.entries[n].size
	}
	taken := q.entries[:n]
	if q.backlog -= size; n < len(q.entries) {
		q.entries = q.entries[n:]
		return taken[:n:n]
	}
	q.entries, q.spare = q.spare, nil
	return taken
}

// expand yields single messages, and makes those of a sequence as it goes.
func (q *Queue[T]) expand(entries []entry[T]) iter.Seq[entry[T]] {
	return func(yield func(entry[T]) bool) {
		for _, e := range entries {
			if e.sequence == nil {
				if !yield(e) {
					return
				}
				continue
			}
			for message := range e.sequence {
				if !yield(single(message)) {
					return
				}
			}
			q.mu.Lock()
			q.sequences = q.sequences[1:]
			q.mu.Unlock()
		}
	}
}
