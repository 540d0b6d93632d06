package loads

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	// awaitedAtOnce leaves room in the queue for the other fills.
	awaitedAtOnce = maxJobs / 16
	holdPoll      = 2 * time.Millisecond
)

// WhileOpen returns a context that also ends when the pool is closed.
func (b *Background[V]) WhileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(b.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// FillAll is Fill for some keys, and waits until each is served, has failed, or turns out not to be needed.
func (b *Background[V]) FillAll(ctx context.Context, keys iter.Seq2[string, float64]) error {
	ctx, cancel := b.WhileOpen(ctx)
	defer cancel()
	w := warming[V]{store: b.runner.Store, turns: make(chan *store.Load[V], awaitedAtOnce)}
	for key, reads := range keys {
		if job, needed := w.store.Warm(key); needed {
			b.queue(fill[V]{job, reads, w.turns})
			if w.queued++; w.queued == awaitedAtOnce && !w.awaitOne(ctx) {
				return ctx.Err()
			}
		}
	}
	for w.queued > 0 {
		if !w.awaitOne(ctx) {
			return fmt.Errorf("hot keys are still to load: %w", ctx.Err())
		}
	}
	if w.failed > 0 {
		return fmt.Errorf("%d of the hot keys failed to load: %w", w.failed, w.failure)
	}
	return nil
}

// warming is the progress of one FillAll.
type warming[V any] struct {
	store          *store.Store[V]
	turns          chan *store.Load[V]
	queued, failed int
	failure        error
}

// awaitOne reports false if ctx ended first.
func (w *warming[V]) awaitOne(ctx context.Context) bool {
	var load *store.Load[V]
	select {
	case load = <-w.turns:
	case <-ctx.Done():
		return false
	}
	if w.queued--; load == nil {
		return true
	}
	if !signal.Wait(ctx, load.Done) {
		return false
	}
	if result := load.Result; result.Err != nil && !result.NotFound {
		w.failed, w.failure = w.failed+1, cmp.Or(w.failure, result.Err)
	}
	for w.store.AwaitsHold(load.Key) && clock.Sleep(ctx, holdPoll) {
		continue
	}
	return ctx.Err() == nil
}
