package fleet

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// outcomes are the invalidations that a node has yet to answer. It answers each, or the link ends.
type outcomes struct {
	clock clock.Clock
	// awaitedSince is when the node last answered, or was asked while it owed no answer. It is 0 while it owes none.
	awaitedSince atomic.Int64

	mu      sync.Mutex
	lastID  uint64
	replies map[uint64]confirm.Reply
	ended   error
}

// expect returns the id that a request must carry for its answer to reach reply.
func (o *outcomes) expect(reply confirm.Reply) (id uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lastID++; o.ended != nil {
		reply.Give(o.ended)
		return o.lastID
	}
	if o.replies == nil {
		o.replies = map[uint64]confirm.Reply{}
	}
	if len(o.replies) == 0 {
		o.awaitedSince.Store(int64(o.clock.Now()))
	}
	o.replies[o.lastID] = reply
	return o.lastID
}

// take passes on the answers among a frame's messages.
func (o *outcomes) take(messages []*pb.Down) {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := len(o.replies)
	for _, message := range messages {
		if outcome := message.GetOutcome(); outcome != nil {
			answer := failure(outcome)
			o.give(outcome.GetId(), answer)
			for _, id := range outcome.GetAlso() {
				o.give(id, answer)
			}
		}
	}
	if len(o.replies) == 0 {
		o.awaitedSince.Store(0)
	} else if len(o.replies) < before {
		o.awaitedSince.Store(int64(o.clock.Now()))
	}
}

func (o *outcomes) give(id uint64, answer error) {
	if reply, awaited := o.replies[id]; awaited {
		delete(o.replies, id)
		reply.Give(answer)
	}
}

func failure(outcome *pb.Outcome) error {
	switch problem := outcome.GetError(); {
	case problem == "":
		return nil
	case outcome.GetDropped():
		return confirm.TierError(problem)
	default:
		return errors.New(problem)
	}
}

// end answers all that wait, and all that come later, with why the link ended.
func (o *outcomes) end(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, reply := range o.replies {
		reply.Give(cause)
	}
	o.replies, o.ended = nil, cause
}

// overdue reports whether the node has kept writers waiting, so that another is a better choice.
func (o *outcomes) overdue(now time.Duration) bool {
	since := time.Duration(o.awaitedSince.Load())
	return since != 0 && now-since > lease.AckTimeout/10
}
