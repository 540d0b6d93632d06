// Package loads runs the loads that a store asks for: on goroutines of their own,
// within a timeout, and for no longer than someone wants them.
package loads

import (
	"context"
	"errors"
	"time"

	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/client/internal/workers"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
)

// Runner runs one cache's loads.
type Runner[V any] struct {
	Identity *Identity
	Store    *store.Store[V]
	Clock    clock.Clock
	Timeout  time.Duration
	// Fetch sets a result for each load. caller is that of the reader that began them, or NoCaller.
	Fetch func(ctx, caller context.Context, loads []*store.Load[V], results []store.Result[V])
	// Overloaded is the error of a read that too many loads are ahead of.
	Overloaded error
	// Callers, unless it is nil, hears which loads each reader waits for.
	Callers *Callers[V]

	workers  workers.Pool
	timeouts timeouts[V]
}

// Close lets no goroutine outlast its load. Reads still work.
func (r *Runner[V]) Close() { r.workers.Close() }

// Read sets the Result of each of some reads, whose keys differ.
func (r *Runner[V]) Read(ctx context.Context, reads []store.Read[V]) {
	nesting := NestingOf(ctx)
	for i := range reads {
		if err := nesting.Check(r.Identity, reads[i].Key); err != nil {
			reads[i].Result = &store.Result[V]{Err: err}
		}
	}
	var stops []func()
	for ctx.Err() == nil {
		begun := r.Store.Plan(reads, nesting.Depth(), make([]*store.Load[V], 0, 1))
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
		read := &reads[i]
		if r.await(ctx, read); errors.Is(read.Result.Err, errStopped) || read.Result.EndedBefore(read.Planned) {
			*read = store.Read[V]{Key: read.Key}
			r.Read(ctx, reads[i:i+1])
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
	case finishes(ctx, read.Load):
		read.Result = read.Load.Result
	default:
		r.Store.Leave(read.Load)
		read.Result = &store.Result[V]{Err: ctx.Err()}
	}
}

// finishes waits for a load, and reports false if ctx ends first.
func finishes[V any](ctx context.Context, load *store.Load[V]) bool {
	if ctx.Done() == nil {
		<-load.Done
		return true
	}
	return signal.Wait(ctx, load.Done) || signal.Closed(load.Done)
}
