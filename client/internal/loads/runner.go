// Package loads runs the loads that a store asks for: on goroutines of their own,
// within a timeout, and for no longer than someone wants them.
package loads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
)

// timeoutGrace lets a batch that has run out of time hand in the keys that it did load.
const timeoutGrace = 20 * time.Millisecond

// errStopped ends a fill or a refresh when its cache closes. Its readers load for themselves.
var errStopped = errors.New("hotkey: the cache was closed")

// Runner runs one cache's loads.
type Runner[V any] struct {
	Identity *Identity
	Store    *store.Store[V]
	Clock    clock.Clock
	Timeout  time.Duration
	// Fetch returns a result for each load. caller is that of the reader that began them, or NoCaller.
	Fetch func(ctx, caller context.Context, loads []*store.Load[V]) []store.Result[V]
	// Overloaded is the error of a read that too many loads are ahead of.
	Overloaded error
	// Callers, unless it is nil, hears which loads each reader waits for.
	Callers *Callers[V]
}

// Read sets the Result of each of some reads, whose keys differ.
func (r *Runner[V]) Read(ctx context.Context, reads []store.Read[V]) {
	r.read(ctx, reads, r.Clock.Now())
}

func (r *Runner[V]) read(ctx context.Context, reads []store.Read[V], began time.Duration) {
	nesting := NestingOf(ctx)
	for i := range reads {
		if err := nesting.Check(r.Identity, reads[i].Key); err != nil {
			reads[i].Result = &store.Result[V]{Err: err}
		}
	}
	var stops []func()
	for ctx.Err() == nil {
		begun := r.Store.Plan(reads, nesting.Depth())
		if r.Callers != nil {
			stops = append(stops, r.Callers.wait(ctx, reads))
		}
		if len(begun) > 0 {
			r.start(ctx, nesting, begun)
		}
		if !r.awaitTurns(ctx, reads) {
			break
		}
	}
	for i := range reads {
		if r.await(ctx, &reads[i]); errors.Is(reads[i].Result.Err, errStopped) || reads[i].Result.EndedBefore(began) {
			reads[i] = store.Read[V]{Key: reads[i].Key}
			r.read(ctx, reads[i:i+1], began)
		}
	}
	for _, stop := range stops {
		stop()
	}
}

// awaitTurns reports whether any read had a turn to wait for.
func (r *Runner[V]) awaitTurns(ctx context.Context, reads []store.Read[V]) (waited bool) {
	for i := range reads {
		if read := &reads[i]; read.Waiting() {
			waited = true
			timer := time.NewTimer(read.Turn.Due - r.Clock.Now())
			select {
			case <-read.Turn.Ready:
			case <-timer.C:
			case <-ctx.Done():
			}
			timer.Stop()
		}
	}
	return waited
}

func (r *Runner[V]) await(ctx context.Context, read *store.Read[V]) {
	switch {
	case read.Result != nil:
	case read.Overloaded:
		read.Result = &store.Result[V]{Err: r.Overloaded}
	case read.Load == nil:
		read.Result = &store.Result[V]{Err: ctx.Err()}
	default:
		select {
		case <-read.Load.Done:
		case <-ctx.Done():
		}
		if signal.Closed(read.Load.Done) {
			read.Result = &read.Load.Result
		} else {
			r.Store.Leave(read.Load)
			read.Result = &store.Result[V]{Err: ctx.Err()}
		}
	}
}

// start runs some loads as one batch, which is cancelled once all are abandoned.
func (r *Runner[V]) start(caller context.Context, nesting *Nesting, batch []*store.Load[V]) {
	ctx, cancel := context.WithTimeout(nesting.Carry(context.Background()), r.Timeout)
	var left atomic.Int64
	abandon := func() {
		if left.Add(1) == int64(len(batch)) {
			cancel()
		}
	}
	for _, load := range batch {
		load.OnAbandon = abandon
	}
	go func() {
		defer cancel()
		r.run(ctx, caller, batch)
	}()
}

// run finishes a batch at the timeout at the latest, even if the loader ignores its context.
func (r *Runner[V]) run(ctx, caller context.Context, batch []*store.Load[V]) {
	var once sync.Once
	fail := func(err error) {
		once.Do(func() { r.Store.Finish(batch, slices.Repeat([]store.Result[V]{{Err: err}}, len(batch))) })
	}
	defer time.AfterFunc(r.Timeout+timeoutGrace, func() { fail(r.timedOut()) }).Stop()
	Guard(fail, func() {
		results := r.Fetch(ctx, caller, batch)
		if cause := context.Cause(ctx); cause != nil {
			if errors.Is(cause, context.DeadlineExceeded) {
				cause = r.timedOut()
			}
			for i := range results {
				if results[i].Err != nil && !results[i].NotFound {
					results[i].Err = cause
				}
			}
		}
		once.Do(func() { r.Store.Finish(batch, results) })
	})
}

func (r *Runner[V]) timedOut() error {
	return fmt.Errorf("hotkey: the load took more than %v: %w", r.Timeout, context.DeadlineExceeded)
}
