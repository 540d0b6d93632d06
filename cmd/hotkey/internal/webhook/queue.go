package webhook

import (
	"context"
	"sync"
)

const (
	maxQueuedBytes = 32 << 20
	// With its text, a post stays well under the 1 MiB that nginx takes by default.
	maxPostChanges, maxPostBytes = 1000, 512 << 10
)

// queue holds the changes that wait for a post. When it is full the oldest go,
// and are counted.
type queue struct {
	mu      sync.Mutex
	changes []Change
	bytes   int
	dropped int
	pushed  chan struct{}
}

func newQueue() *queue { return &queue{pushed: make(chan struct{}, 1)} }

func (q *queue) push(change Change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.changes, q.bytes = append(q.changes, change), q.bytes+change.size()
	for q.bytes > maxQueuedBytes {
		q.pop()
		q.dropped++
	}
	select {
	case q.pushed <- struct{}{}:
	default:
	}
}

func (q *queue) pop() (oldest Change) {
	oldest, q.changes[0] = q.changes[0], Change{}
	q.changes, q.bytes = q.changes[1:], q.bytes-oldest.size()
	return oldest
}

// wait returns true once there is a change, or false if ctx ends first.
func (q *queue) wait(ctx context.Context) bool {
	for {
		q.mu.Lock()
		waiting := len(q.changes)
		q.mu.Unlock()
		if waiting > 0 {
			return true
		}
		select {
		case <-q.pushed:
		case <-ctx.Done():
			return false
		}
	}
}

// take removes as many changes as fit in a post, and the count of those dropped.
func (q *queue) take() (changes []Change, dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for before := q.bytes; len(q.changes) > 0 && len(changes) < maxPostChanges && before-q.bytes < maxPostBytes; {
		changes = append(changes, q.pop())
	}
	dropped, q.dropped = q.dropped, 0
	return changes, dropped
}

func (q *queue) countDropped(changes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dropped += changes
}

// untold is the number of changes that are waiting, or dropped since the last take.
func (q *queue) untold() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.changes) + q.dropped
}
