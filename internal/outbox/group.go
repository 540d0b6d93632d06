package outbox

import (
	"iter"
	"sync"

	"google.golang.org/protobuf/proto"
)

// Group is a set of queues that get the same messages. The zero value is empty.
type Group[T proto.Message] struct {
	mu     sync.Mutex
	queues map[*Queue[T]]struct{}
}

// Add makes a queue a member.
func (g *Group[T]) Add(q *Queue[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queues == nil {
		g.queues = map[*Queue[T]]struct{}{}
	}
	g.queues[q] = struct{}{}
}

// Remove undoes Add.
func (g *Group[T]) Remove(q *Queue[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.queues, q)
}

// Push adds a message to every queue.
func (g *Group[T]) Push(message T) { g.add(single(message)) }

// Stream adds a sequence to every queue. Each runs it for itself: see [Queue.Stream].
func (g *Group[T]) Stream(messages iter.Seq[T]) { g.add(streamed(messages)) }

func (g *Group[T]) add(e entry[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for q := range g.queues {
		q.add(e)
	}
}

// Close ends every queue.
func (g *Group[T]) Close(reason error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for q := range g.queues {
		q.Close(reason)
	}
}
