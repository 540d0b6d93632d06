package follow

import (
	"context"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/signal"
)

// queue sends one batch at a time, and gathers the next meanwhile. So it never
// holds up its source, and a key that is written often is sent once a batch.
type queue struct {
	wakeUp chan struct{}

	mu   sync.Mutex
	next Changes
	// No change of the next batch, or of the one being sent, is older. They are zero for none.
	nextSince, sendingSince time.Time
}

func newQueue() *queue { return &queue{wakeUp: make(chan struct{}, 1)} }

func (q *queue) add(m *Map, p *part, since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.next.merge(m, p)
	q.nextSince = earliest(q.nextSince, since)
	signal.Send(q.wakeUp)
}

func (q *queue) run(ctx context.Context, send func(context.Context, Batch, time.Time)) {
	for signal.Wait(ctx, q.wakeUp) {
		for changes, since := q.take(); !changes.Empty() && ctx.Err() == nil; changes, since = q.take() {
			send(ctx, changes.Batch(), since)
		}
	}
}

// take ends the batch that was being sent, and begins the next.
func (q *queue) take() (changes Changes, since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	changes, q.sendingSince = q.next, q.nextSince
	q.next, q.nextSince = Changes{}, time.Time{}
	return changes, q.sendingSince
}

func (q *queue) oldest() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return earliest(q.sendingSince, q.nextSince)
}
