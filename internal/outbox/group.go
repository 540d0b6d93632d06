package outbox

import (
	"iter"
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
	// How long PushLater waits: several times as long as a round takes.
	laterPerMember, maxLater = 100 * time.Microsecond, 100 * time.Millisecond
)

// Group is a set of queues that get the same messages. The zero value is empty.
//
// A message is encoded once and added to a log, however many members there are. A member reads
// the log before it takes any message of its own, so each keeps the order of all pushes.
type Group[T proto.Message] struct {
	mu         sync.Mutex
	members    []*Queue[T]
	end        *post[T]
	delivering bool
	due        bool        // another round
	later      *time.Timer // makes one due, unless another begins first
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
	if g.end == nil {
		g.end = &post[T]{}
	}
	q.place, g.members = len(g.members), append(g.members, q)
	q.readFrom(g.end)
}

// Remove undoes Add, once, for a queue that has ended.
func (g *Group[T]) Remove(q *Queue[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last := len(g.members) - 1
	g.members[q.place], g.members[last].place = g.members[last], q.place
	g.members = slices.Delete(g.members, last, last+1)
	q.readFrom(nil)
}

// All yields the queues that were members when it was called.
func (g *Group[T]) All() iter.Seq[*Queue[T]] {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Values(slices.Clone(g.members))
}

// Push adds a message to every queue.
func (g *Group[T]) Push(message T) { g.add(shared(message), g.startRound) }

// PushLater is Push for a message that is not worth a write to each member of a large group.
// It waits a little for one that is.
func (g *Group[T]) PushLater(message T) { g.add(shared(message), g.startRoundLater) }

// Stream adds a sequence to every queue. Each runs it for itself: see [Queue.Stream].
func (g *Group[T]) Stream(messages iter.Seq[T]) { g.add(streamed(messages), g.startRound) }

func shared[T proto.Message](message T) entry[T] {
	e := single(message)
	e.encoded = sync.OnceValues(func() ([]byte, error) { return proto.Marshal(message) })
	return e
}

func (g *Group[T]) add(e entry[T], schedule func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.members) == 0 {
		return
	}
	last := g.end
	last.entry, g.end = e, &post[T]{}
	last.next.Store(g.end)
	schedule()
}

func (g *Group[T]) startRound() {
	if g.due = true; !g.delivering {
		g.delivering = true
		go g.deliver()
	}
}

func (g *Group[T]) startRoundLater() {
	if g.later == nil {
		g.later = time.AfterFunc(min(time.Duration(len(g.members))*laterPerMember, maxLater), func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.startRound()
		})
	}
}

// deliver has every member send, in rounds, until none is due. Members take their turns in one order,
// so a message that comes during a round has reached them all when the next gets to the same place.
//
// A write costs far more than the messages in it, so a group that stays busy gathers for half of the time.
func (g *Group[T]) deliver() {
	var took time.Duration
	for round := 0; g.goesOn(); round++ {
		if round > 1 && took > time.Millisecond { // timers are no finer
			time.Sleep(min(took, maxPause))
		}
		start := time.Now()
		for members := range slices.Chunk(g.beginRound(), membersAtOnce) {
			for _, q := range members {
				q.wake()
			}
			runtime.Gosched()
		}
		took = time.Since(start)
	}
}

// goesOn reports whether a round is due. If not, deliver must stop.
func (g *Group[T]) goesOn() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.delivering = g.due
	return g.due
}

// beginRound returns the members, who are about to read all that is in the log.
func (g *Group[T]) beginRound() []*Queue[T] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.later != nil {
		g.later.Stop()
	}
	g.due, g.later = false, nil
	return slices.Clone(g.members)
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
