package loads

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/store"
)

// timeoutGrace lets a batch that has run out of time hand in the keys that it did load.
const timeoutGrace = 20 * time.Millisecond

// errStopped ends a fill or a refresh when its cache closes. Its readers load for themselves.
var errStopped = errors.New("hotkey: the cache was closed")

// batch is some loads that share one call of Fetch.
type batch[V any] struct {
	runner    *Runner[V]
	ctx       loadContext
	caller    context.Context
	labels    []string // the caller's, for the profiler
	loads     []*store.Load[V]
	results   []store.Result[V]
	abandoned atomic.Int32
	finished  atomic.Bool
	// Its neighbours among the timeouts, whose lock guards them.
	earlier, later *batch[V]
	// Most batches have one load, and need no other memory.
	load   [1]*store.Load[V]
	result [1]store.Result[V]
}

// start runs some loads as one batch. Never on the reader's goroutine: only another
// can be left behind with a loader that ignores its context, or ended by runtime.Goexit.
func (r *Runner[V]) start(caller context.Context, nesting *Nesting, loads []*store.Load[V]) *batch[V] {
	b := &batch[V]{runner: r, caller: caller}
	b.loads, b.results = append(b.load[:0], loads...), slices.Grow(b.result[:0], len(loads))[:len(loads)]
	b.ctx.nesting, b.ctx.clock, b.ctx.due = nesting, &r.Clock, loads[0].Started+r.Timeout
	// Read here, since a framework may reuse the caller's context once the reader has left.
	pprof.ForLabels(caller, func(key, value string) bool {
		b.labels = append(b.labels, key, value)
		return true
	})
	for _, load := range loads {
		load.Batch = b
	}
	r.timeouts.add(b)
	r.workers.Go(b)
	return b
}

// Run fetches the batch.
func (b *batch[V]) Run() {
	defer b.runner.timeouts.remove(b)
	if b.labels != nil {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(b.labels...)))
	}
	Guard(b.fail, func() {
		results := b.results
		b.runner.Fetch(&b.ctx, b.caller, b.loads, results)
		if cause := b.ctx.end(context.Canceled); cause != nil {
			for i := range results {
				if results[i].Err != nil && !results[i].NotFound {
					results[i].Err = cause
				}
			}
		}
		b.finish(results)
	})
}

// Abandon cancels the batch once nobody wants any of its loads.
func (b *batch[V]) Abandon() {
	if int(b.abandoned.Add(1)) == len(b.loads) {
		_ = b.ctx.end(context.Canceled)
	}
}

// timeOut soon finishes the batch, even if its loader ignores its context.
func (b *batch[V]) timeOut() {
	err := fmt.Errorf("hotkey: the load took more than %v: %w", b.runner.Timeout, context.DeadlineExceeded)
	_ = b.ctx.end(err)
	time.AfterFunc(timeoutGrace, func() { b.fail(err) })
}

func (b *batch[V]) fail(err error) {
	_ = b.ctx.end(context.Canceled)
	b.finish(slices.Repeat([]store.Result[V]{{Err: err}}, len(b.loads)))
}

func (b *batch[V]) finish(results []store.Result[V]) {
	if !b.finished.Swap(true) {
		b.runner.Store.Finish(b.loads, results)
	}
}
