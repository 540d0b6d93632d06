package loads

import (
	"container/heap"
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	// Past maxJobs a job is dropped, and a later read loads its key.
	maxJobs = 1 << 16
	// fillBurst is how much of its share of the rate a client may use at once.
	fillBurst = 250 * time.Millisecond
	// The first fill waits for up to this long for each other client, up to the
	// maximum, so that a fleet does not ask for one key all at once.
	fillSpreadPerClient, maxFillSpread = time.Millisecond, 2 * time.Second
)

// BackgroundConfig configures a Background.
type BackgroundConfig struct {
	Workers, BatchSize int
	// FillRate is the fills a second of all Clients together.
	FillRate float64
	Clients  func() uint32
	// Started is closed once values can be kept.
	Started <-chan struct{}
}

// Background runs one cache's refreshes and fills, on a bounded pool. Refreshes
// go first. Fills go hottest first, at this client's share of the fleet's rate.
// Its lock comes before the store's.
type Background[V any] struct {
	runner *Runner[V]
	config BackgroundConfig
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	refreshes []store.Job[V]
	fills     fills[V]
	allowance *rate.Limiter
	fillsDue  *time.Timer // unless it is nil, fills wait for it
	workers   int
}

// NewBackground returns a pool that has no goroutine while it has no work.
func NewBackground[V any](runner *Runner[V], config BackgroundConfig) *Background[V] {
	b := &Background[V]{runner: runner, config: config}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b
}

// Close cancels what is running, and drops the rest.
func (b *Background[V]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancel()
	if b.refreshes, b.fills = nil, nil; b.fillsDue != nil {
		b.fillsDue.Stop()
	}
}

// Refresh queues the reload of a value that is still served.
func (b *Background[V]) Refresh(job store.Job[V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.refreshes) < maxJobs && b.ctx.Err() == nil {
		b.refreshes = append(b.refreshes, job)
		b.hire()
	}
}

// Fill queues the load of a hot key, which the fleet reads that many times a second.
func (b *Background[V]) Fill(key string, reads float64) {
	b.queue(fill[V]{job: b.runner.Store.Fill(key), reads: reads})
}

func (b *Background[V]) queue(f fill[V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.fills) >= maxJobs {
		b.fills = slices.DeleteFunc(b.fills, func(f fill[V]) bool { return f.turn == nil && b.runner.Store.Lapsed(f.job) })
		// Sorted is a heap too. The coolest make room for a while.
		sort.Sort(b.fills)
		stay := min(len(b.fills), maxJobs/4*3)
		for _, dropped := range b.fills[stay:] {
			dropped.tell(nil)
		}
		b.fills = b.fills[:stay]
	}
	if b.ctx.Err() != nil {
		return
	}
	if len(b.fills) == 0 {
		b.pauseFills(clock.Between(0, min(time.Duration(b.config.Clients()-1)*fillSpreadPerClient, maxFillSpread)))
	}
	heap.Push(&b.fills, f)
	b.hire()
}

func (b *Background[V]) pauseFills(d time.Duration) {
	if b.fillsDue == nil {
		b.fillsDue = time.AfterFunc(d, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.fillsDue = nil
			b.hire()
		})
	}
}

// hire adds a worker if there is work for one. Each that finds some hires the next.
func (b *Background[V]) hire() {
	if b.workers < b.config.Workers && (len(b.refreshes) > 0 || len(b.fills) > 0 && b.fillsDue == nil) {
		b.workers++
		go b.work()
	}
}

func (b *Background[V]) work() {
	if !signal.Closed(b.config.Started) {
		select {
		case <-b.config.Started:
		case <-b.ctx.Done():
		case <-time.After(lease.Term - b.runner.Clock.Now()):
		}
	}
	for loads := b.next(); len(loads) > 0; loads = b.next() {
		if batch := b.runner.start(NoCaller, nil, loads); !signal.Wait(b.ctx, loads[0].Done) {
			_ = batch.ctx.end(errStopped)
		}
	}
}

// next begins the next batch of jobs, or else retires the worker.
func (b *Background[V]) next() (batch []*store.Load[V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.refreshes) > 0 && len(batch) < b.config.BatchSize {
		if load := b.runner.Store.Begin(b.refreshes[0]); load != nil {
			batch = append(batch, load)
		}
		b.refreshes[0], b.refreshes = store.Job[V]{}, b.refreshes[1:]
	}
	for len(b.fills) > 0 && len(batch) < b.config.BatchSize && b.mayFill() {
		f := heap.Pop(&b.fills).(fill[V])
		load := b.runner.Store.Begin(f.job)
		if load != nil {
			batch = append(batch, load)
			b.allowance.Allow()
		} else if f.turn != nil {
			load = b.runner.Store.Outcome(f.job)
		}
		f.tell(load)
	}
	if len(batch) == 0 {
		b.workers--
	} else {
		b.hire()
	}
	return batch
}

// mayFill reports whether the rate allows a fill, and else pauses the fills.
func (b *Background[V]) mayFill() bool {
	if b.fillsDue != nil {
		return false
	}
	share := b.config.FillRate / float64(b.config.Clients())
	burst := max(1, int(min(share*fillBurst.Seconds(), maxJobs)))
	if b.allowance == nil {
		b.allowance = rate.NewLimiter(rate.Limit(share), burst)
	}
	b.allowance.SetLimit(rate.Limit(share))
	b.allowance.SetBurst(burst)
	if tokens := b.allowance.Tokens(); tokens < 1 {
		// Long enough for a batch to gather.
		b.pauseFills(max(fillBurst/2, time.Duration((1-tokens)/share*float64(time.Second))))
		return false
	}
	return true
}

type fill[V any] struct {
	job   store.Job[V]
	reads float64
	// turn, unless it is nil, has room to hear which load does the job, or nil for none.
	turn chan<- *store.Load[V]
}

func (f fill[V]) tell(load *store.Load[V]) {
	if f.turn != nil {
		f.turn <- load
	}
}

// fills is a heap, hottest first.
type fills[V any] []fill[V]

func (f fills[V]) Len() int           { return len(f) }
func (f fills[V]) Less(i, j int) bool { return f[i].reads > f[j].reads }
func (f fills[V]) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *fills[V]) Push(x any)        { *f = append(*f, x.(fill[V])) }

func (f *fills[V]) Pop() any {
	last := len(*f) - 1
	popped := (*f)[last]
	(*f)[last], *f = fill[V]{}, (*f)[:last]
	return popped
}
