package redisconn

import (
	"context"
	"runtime"
	"sync"

	"github.com/redis/go-redis/v9"
)

// maxShared caps the calls that share a pipeline, since each waits for all.
const maxShared = 32

// flights are the pipelines on their way to one master. Reads that come at the same
// moment share one: system calls are most of what a read costs, here and in Redis.
type flights struct {
	mu      sync.Mutex
	running int
	open    *flight // one that is not sent yet, or nil
}

// flight is one pipeline, with the calls of some trips.
type flight struct {
	among   *flights
	gathers bool
	// While it is open, the lock of its flights guards these.
	trips []*watched
	calls int
}

// join adds a trip to a flight. It returns a flight that is new, which the caller must run.
func (fs *flights) join(w *watched, shares bool) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	calls := len(w.trip.calls)
	if f := fs.open; shares && f != nil && f.calls+calls <= maxShared && f.trips[0].trip.via == w.trip.via {
		f.trips, f.calls = append(f.trips, w), f.calls+calls
		return nil
	}
	// While nothing else is on its way, there is likely nobody to wait for.
	f := &flight{among: fs, trips: []*watched{w}, calls: calls, gathers: shares && calls < maxShared && fs.running > 0}
	if fs.running++; f.gathers {
		fs.open = f
	}
	return f
}

// Run sends the flight, and gives each trip its replies.
func (f *flight) Run() {
	fs := f.among
	if f.gathers {
		runtime.Gosched() // the readers that are ready to run join meanwhile
		fs.seal(f)
	}
	first := f.trips[0]
	replies := f.send(first)
	fs.mu.Lock()
	fs.running--
	fs.mu.Unlock()
	if verdict(replies) == nil {
		first.breaker.answers.Add(1)
	}
	for _, w := range f.trips {
		w.done <- replies[:len(w.trip.calls)]
		replies = replies[len(w.trip.calls):]
	}
}

func (fs *flights) seal(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.open == f {
		fs.open = nil
	}
}

func (f *flight) send(first *watched) []*redis.Cmd {
	ctx, cancel := context.WithDeadline(first.ctx, first.deadline)
	defer cancel()
	if len(f.trips) == 1 {
		return first.trip.run(ctx)
	}
	calls := make([]Call, 0, f.calls)
	for _, w := range f.trips {
		calls = append(calls, w.trip.calls...)
	}
	return pipeline(ctx, first.trip.via, calls)
}
