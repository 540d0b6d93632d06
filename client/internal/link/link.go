// Package link is a client's stream to one node, from its opening to its first failure.
package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Past these, a report would arrive too late to count in the right bucket.
const (
	maxReportBacklog = 16 << 20
	maxReportStall   = time.Second
)

var errSilent = errors.New("the node does not answer")

// TierError says that clients have dropped their copies, and only a tier of theirs failed.
type TierError string

func (e TierError) Error() string { return string(e) }

// Link is one stream. Its methods are safe for concurrent use.
type Link struct {
	queue *outbox.Queue[*pb.Up]
	ping  func() *pb.Ping

	mu       sync.Mutex
	lastID   uint64
	outcomes map[uint64]chan error
	barriers map[chan error]int64 // by the ping that each waits for
}

// New returns a link that will open with hello. ping makes each ping.
func New(ctx context.Context, hello *pb.Hello, ping func() *pb.Ping) *Link {
	l := &Link{queue: outbox.New[*pb.Up](ctx), ping: ping, outcomes: map[uint64]chan error{}, barriers: map[chan error]int64{}}
	l.Send(&pb.Up{Body: &pb.Up_Hello{Hello: hello}})
	return l
}

// Run connects, passes each frame from the node to apply, and returns why the link ended.
func (l *Link) Run(dialer Dialer, address string, apply func([]*pb.Down) error) error {
	var workers sync.WaitGroup
	l.queue.Close(l.run(&workers, dialer, address, apply))
	workers.Wait()
	return context.Cause(l.queue.Context())
}

func (l *Link) run(workers *sync.WaitGroup, dialer Dialer, address string, apply func([]*pb.Down) error) error {
	ctx := l.queue.Context()
	watchdog := time.AfterFunc(greetingTimeout, func() { l.queue.Close(errSilent) })
	defer watchdog.Stop()
	conn, err := dialer.dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := pb.NewLinkServiceClient(conn).Link(ctx)
	if err != nil {
		return err
	}
	l.sendPing()
	workers.Go(func() {
		l.queue.Drain(func(messages []*pb.Up) error {
			_ = stream.Send(&pb.LinkRequest{Messages: messages}) // Recv fails too, and has the reason
			return nil
		})
	})
	workers.Go(func() {
		for clock.Sleep(ctx, clock.Between(lease.PingInterval*9/10, lease.PingInterval)) {
			l.sendPing()
		}
	})
	for {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		watchdog.Reset(maxSilence)
		if err := apply(frame.GetMessages()); err != nil {
			return err
		}
		l.answer(frame.GetMessages())
	}
}

// answer runs once a frame has been applied.
func (l *Link) answer(messages []*pb.Down) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var applied uint64
	for _, message := range messages {
		switch body := message.GetBody().(type) {
		case *pb.Down_Invalidate:
			applied = body.Invalidate.GetId()
		case *pb.Down_Outcome:
			if outcome := l.outcomes[body.Outcome.GetId()]; outcome != nil {
				delete(l.outcomes, body.Outcome.GetId())
				if problem := body.Outcome.GetError(); problem != "" && body.Outcome.GetDropped() {
					outcome <- TierError(problem)
				} else if problem != "" {
					outcome <- errors.New(problem)
				}
				close(outcome)
			}
		case *pb.Down_Pong:
			for barrier, sent := range l.barriers {
				if sent <= body.Pong {
					delete(l.barriers, barrier)
					close(barrier)
				}
			}
		}
	}
	if applied > 0 {
		l.Send(&pb.Up{Body: &pb.Up_Applied{Applied: applied}})
	}
}

// Send queues a message.
func (l *Link) Send(message *pb.Up) { l.queue.Push(message) }

func (l *Link) sendPing() { l.Send(&pb.Up{Body: &pb.Up_Ping{Ping: l.ping()}}) }

// Congested reports whether a report would not be sent promptly.
func (l *Link) Congested() bool {
	return l.queue.Context().Err() != nil || l.queue.Behind(maxReportBacklog, maxReportStall)
}

// Invalidate queues an invalidation that fits in one message. The caller must
// call wait, which returns nil once the node has confirmed it.
func (l *Link) Invalidate(keys, prefixes []string, addsRows, dropped bool) (wait func(context.Context) error) {
	outcome := make(chan error, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.outcomes[id] = outcome
	l.mu.Unlock()
	l.Send(&pb.Up{Body: &pb.Up_Invalidate{Invalidate: &pb.Invalidation{Id: id, Keys: wire.Bytes(keys), Prefixes: wire.Bytes(prefixes), AddsRows: addsRows, Dropped: dropped}}})
	return func(ctx context.Context) error {
		return l.await(ctx, outcome, func() { delete(l.outcomes, id) })
	}
}

// Sync returns nil once the node has taken in all that was queued before it.
func (l *Link) Sync(ctx context.Context) error {
	barrier, ping := make(chan error), l.ping()
	l.mu.Lock()
	l.barriers[barrier] = ping.GetSent()
	l.mu.Unlock()
	l.Send(&pb.Up{Body: &pb.Up_Ping{Ping: ping}})
	return l.await(ctx, barrier, func() { delete(l.barriers, barrier) })
}

func (l *Link) await(ctx context.Context, answer <-chan error, abandon func()) error {
	select {
	case err := <-answer:
		return err
	case <-l.queue.Context().Done():
		ctx = l.queue.Context()
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case err := <-answer:
		return err
	default:
		abandon()
		return context.Cause(ctx)
	}
}
