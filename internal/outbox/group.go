package outbox

import (
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
)

const (
	// gRPC's writers get their turn after this many members. So a round lasts as long as its
	// writes do, few buffers are in use at once, and the later members take later messages too.
	membersAtOnce = 32
	maxPause      = 50 * time.Millisecond
)

// Group is a set of queues that get the same messages. The zero value is empty.
//
// A message is encoded once and added to a log, however many members there are. A member reads
// the log before it takes any message of its own, so each keeps the order of all pushes.
type Group[T proto.Message] struct {
	mu         sync.Mutex
	members    map[*Queue[T]]struct{}
	end        *post[T]
	delivering bool
}

// post is a place in a group's log. It is empty until it has a next.
type post[T proto.Message] struct {
	entry entry[T]
	next  atomic.Pointer[post[T]]
}

// Add makes a queue a member. A queue has at most one group.
func (g *Group[T]) Add(q *Queue[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members == nil {
		g.members, g.end = map[*Queue[T]]struct{}{}, &post[T]{}
	}
	g.members[q] = struct{}{}
	q.readFrom(g.end)
}

// Remove undoes Add, for a queue that has ended.
func (g *Group[T]) Remove(q *Queue[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.members, q)
	q.readFrom(nil)
}

// All yields the queues that were members when it was called.
func (g *Group[T]) All() iter.Seq[*Queue[T]] {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Values(slices.AppendSeq(make([]*Queue[T], 0, len(g.members)), maps.Keys(g.members)))
}

// Push adds a message to every queue.
func (g *Group[T]) Push(message T) {
	e := single(message)
	e.encoded = sync.OnceValues(func() ([]byte, error) { return proto.Marshal(message) })
	g.add(e)
}

// Stream adds a sequence to every queue. Each runs it for itself: see [Queue.Stream].
func (g *Group[T]) Stream(messages iter.Seq[T]) { g.add(streamed(messages)) }

func (g *Group[T]) add(e entry[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.members) == 0 {
		return
	}
	last := g.end
	last.entry, g.end = e, &post[T]{}
	last.next.Store(g.end)
	if !g.delivering {
		g.delivering = true
		go g.deliver()
	}
}

// deliver has every member send, in rounds, until they have all read the whole log. A write
// costs far more than the messages in it, so a group that stays busy gathers for half of the time.
func (g *Group[T]) deliver() {
	var took time.Duration
	for round, end := 0, g.undelivered(nil); end != nil; round, end = round+1, g.undelivered(end) {
		if round > 1 && took > time.Millisecond { // timers are no finer
			time.Sleep(min(took, maxPause))
		}
		start, woken := time.Now(), 0
		for q := range g.All() {
			q.wake()
			if woken++; woken%membersAtOnce == 0 {
				runtime.Gosched()
			}
		}
		took = time.Since(start)
	}
}

// undelivered returns the end of the log, or else nil if deliver has got that far and must stop.
func (g *Group[T]) undelivered(delivered *post[T]) *post[T] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.delivering = g.end != delivered; !g.delivering {
		return nil
	}
	return g.end
}

// Close ends every queue.
func (g *Group[T]) Close(reason error) {
	for q := range g.All() {
		q.Close(reason)
	}
}

func (q *Queue[T]) readFrom(place *post[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unread = place
}

// wake sends the group's news. A stalled queue takes it in too, and so finds that it is behind.
func (q *Queue[T]) wake() {
	q.Batch(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.catchUp()
	})
}

// catchUp takes in what the queue's group has been sent.
func (q *Queue[T]) catchUp() {
	for q.unread != nil {
		next := q.unread.next.Load()
		if next == nil {
			return
		}
		q.add(q.unread.entry)
		q.unread = next
	}
}
