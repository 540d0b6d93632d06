package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/hold"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/signal"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// Past these, a report would arrive too late to count in the right bucket.
	maxReportBacklog = 16 << 20
	maxReportStall   = time.Second
	// A short lease is renewed this many times in its term.
	pingsPerTerm = 3
)

// Link is one stream to one node, from its opening to its first failure.
// Its methods are safe for concurrent use.
type Link struct {
	// ID is the node's.
	ID    string
	Holds *hold.Link

	clock     clock.Clock
	queue     *outbox.Queue[*pb.Up]
	describe  func(*pb.Ping)
	term      atomic.Int64
	pinger    pinger
	roundTrip atomic.Int64
	outcomes  outcomes

	mu       sync.Mutex
	barriers map[chan struct{}]int64 // by the ping that each waits for
}

// NewLink returns a link that opens with hello. describe adds the client's figures to each ping.
func NewLink(ctx context.Context, at clock.Clock, holds *hold.Table, hello *pb.Hello, describe func(*pb.Ping)) *Link {
	l := &Link{
		ID: hello.GetNodeId(), clock: at, queue: outbox.New[*pb.Up](ctx), describe: describe,
		outcomes: outcomes{clock: at}, barriers: map[chan struct{}]int64{},
	}
	context.AfterFunc(l.queue.Context(), func() { l.outcomes.end(context.Cause(l.queue.Context())) })
	l.Holds = holds.NewLink(l.ID, func() { l.Send(&pb.Up{}) }) // any frame carries the holds
	l.term.Store(int64(lease.Term))
	l.Send(&pb.Up{Body: &pb.Up_Hello{Hello: hello}})
	return l
}

// Send queues a message.
func (l *Link) Send(message *pb.Up) { l.queue.Push(message) }

// Next returns the next frame, or nil, for a caller that carries frames by itself.
func (l *Link) Next() *pb.LinkRequest {
	if messages := l.queue.Next(); len(messages) > 0 {
		return &pb.LinkRequest{Messages: append(l.head().GetMessages(), messages...)}
	}
	return nil
}

// head begins each frame with the holds, if any, so that a pong also says that they have been answered.
func (l *Link) head() *pb.LinkRequest {
	if holds := l.Holds.Requests(); holds != nil {
		return &pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Holds{Holds: holds}}}}
	}
	return nil
}

// Ping sends a ping, and returns how long until the next is due.
func (l *Link) Ping() time.Duration {
	l.sendPing(l.clock.Now())
	every := min(time.Duration(l.term.Load())/pingsPerTerm, lease.PingInterval)
	return l.clock.Between(every*9/10, every)
}

func (l *Link) sendPing(now time.Duration) {
	ping := &pb.Ping{Sent: int64(now), RoundTrip: l.roundTrip.Load()}
	l.describe(ping)
	l.queue.Send(&pb.Up{Body: &pb.Up_Ping{Ping: ping}})
}

// SetTerm takes the length of lease that the node has set, and acknowledges it.
func (l *Link) SetTerm(term time.Duration) {
	l.Holds.SetTerm(term)
	l.term.Store(int64(max(term, time.Millisecond)))
	l.Send(&pb.Up{Body: &pb.Up_Term{Term: int64(term)}})
	l.pinger.hurry()
}

// Applied wakes those who wait for a frame's messages, and acknowledges its
// invalidations. Call it once the frame has taken effect.
func (l *Link) Applied(messages []*pb.Down) {
	l.outcomes.take(messages)
	l.mu.Lock()
	defer l.mu.Unlock()
	var applied uint64
	for _, message := range messages {
		switch body := message.GetBody().(type) {
		case *pb.Down_Invalidate:
			applied = body.Invalidate.GetId()
		case *pb.Down_Pong:
			l.ponged(body.Pong)
		}
	}
	if applied > 0 {
		l.queue.Send(&pb.Up{Body: &pb.Up_Applied{Applied: applied}})
	}
}

func (l *Link) ponged(sent int64) {
	// It falls at once and rises slowly, since a pause of this process is no round trip.
	usual, sample := l.roundTrip.Load(), int64(l.clock.Now())-sent
	if usual > 0 && sample > usual {
		sample = usual + (min(sample, 2*usual+int64(time.Millisecond))-usual)/4
	}
	l.roundTrip.Store(max(sample, 1))
	for barrier, awaited := range l.barriers {
		if awaited <= sent {
			delete(l.barriers, barrier)
			close(barrier)
		}
	}
}

// Congested reports whether a report would not be sent promptly.
func (l *Link) Congested() bool {
	return l.queue.Context().Err() != nil || l.queue.Behind(maxReportBacklog, maxReportStall)
}

// Invalidate queues an invalidation that fits in one message.
func (l *Link) Invalidate(request *pb.Invalidation, reply confirm.Reply) {
	request.Id = l.outcomes.expect(reply)
	l.queue.Send(&pb.Up{Body: &pb.Up_Invalidate{Invalidate: request}})
}

// sync queues a ping. wait returns nil once the node has taken in all that was queued before it.
func (l *Link) sync() (wait func(context.Context) error) {
	barrier, now := make(chan struct{}), l.clock.Now()
	l.mu.Lock()
	l.barriers[barrier] = int64(now)
	l.mu.Unlock()
	l.sendPing(now)
	return func(ctx context.Context) error {
		select {
		case <-barrier:
		case <-l.queue.Context().Done():
			ctx = l.queue.Context()
		case <-ctx.Done():
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if signal.Closed(barrier) {
			return nil
		}
		delete(l.barriers, barrier)
		return context.Cause(ctx)
	}
}
