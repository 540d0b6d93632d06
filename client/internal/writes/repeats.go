package writes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	maxRepeatBytes = 16 << 20
	// Repeats that fall due within this long share an attempt.
	repeatEvery = 50 * time.Millisecond
)

var errTooManyRepeats = errors.New("too many invalidations wait for their repeat")

// repeats are the invalidations that wait to be made a second time, for loaders
// that read a lagging replica. When too many wait, so does the writer.
type repeats struct {
	// reserve is as much room again, for the writers that cannot wait.
	room, reserve *semaphore.Weighted
	wakeUp        chan struct{}

	mu      sync.Mutex
	queues  map[*Ledger][]repeat // each in the order in which it falls due
	waiting int                  // keys and prefixes, until their attempt has ended
	latest  time.Time            // unless zero, when all fall due
}

type repeat struct {
	Batch
	due   time.Time
	bytes int64
	from  *semaphore.Weighted // that it took those from
}

func newRepeats() *repeats {
	return &repeats{
		room: semaphore.NewWeighted(maxRepeatBytes), reserve: semaphore.NewWeighted(maxRepeatBytes),
		wakeUp: make(chan struct{}, 1), queues: map[*Ledger][]repeat{},
	}
}

// add queues a repeat, if the cache wants one. If it finds no room in time,
// it queues the cache's whole prefix instead.
func (r *repeats) add(ctx context.Context, ledger *Ledger, batch Batch) (err error) {
	if ledger.target.AgainAfter == 0 {
		return nil
	}
	next := repeat{Batch: Batch{Prefixes: batch.Prefixes, AddsRows: batch.AddsRows}}
	for _, key := range batch.Keys {
		next.Keys = append(next.Keys, strings.Clone(key))
	}
	for _, name := range slices.Concat(batch.Keys, batch.Prefixes) {
		next.bytes = min(next.bytes+int64(len(name)+keyOverhead), maxRepeatBytes)
	}
	if next.from = r.findRoom(ctx, next.bytes); next.from == nil {
		next, err = repeat{Batch: Batch{Prefixes: []string{ledger.target.Prefix}}, from: r.room}, errTooManyRepeats
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	next.due = time.Now().Add(ledger.target.AgainAfter)
	queue := r.queues[ledger]
	if last := len(queue) - 1; err != nil && last >= 0 && len(queue[last].Keys) == 0 && slices.Equal(queue[last].Prefixes, next.Prefixes) {
		queue[last].due = next.due // these take no room, so they must not pile up
		return err
	}
	r.queues[ledger] = append(queue, next)
	r.waiting += len(next.Keys) + len(next.Prefixes)
	signal.Send(r.wakeUp)
	return err
}

func (r *repeats) findRoom(ctx context.Context, bytes int64) *semaphore.Weighted {
	ctx, cancel := context.WithTimeout(ctx, tierTimeout)
	defer cancel()
	switch {
	case r.room.TryAcquire(bytes), r.room.Acquire(ctx, bytes) == nil:
		return r.room
	case r.reserve.TryAcquire(bytes):
		return r.reserve
	}
	return nil
}

func (r *repeats) len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting
}

func (r *repeats) finishBy(latest time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = latest
}

// run passes the repeats to attempt as they fall due, until ctx ends.
func (r *repeats) run(ctx context.Context, attempt func(context.Context, []share) error) {
	// Writers that wait for room must not outlast the client.
	defer func() {
		r.finishBy(time.Now())
		for r.payDue(func([]share) {}) {
			continue
		}
	}()
	for signal.Wait(ctx, r.wakeUp) {
		for r.len() > 0 && clock.Sleep(ctx, repeatEvery) {
			for r.payDue(func(shares []share) { _ = attempt(ctx, shares) }) { // what fails goes to the retries
				continue
			}
		}
	}
}

// payDue passes about a batch of what is due to attempt, and reports whether there was any.
func (r *repeats) payDue(attempt func([]share)) bool {
	ledger, due := r.take()
	if len(due) == 0 {
		return false
	}
	var all Batch
	for _, rep := range due {
		all = Batch{append(all.Keys, rep.Keys...), append(all.Prefixes, rep.Prefixes...), all.AddsRows || rep.AddsRows, true}
		defer rep.from.Release(rep.bytes)
	}
	count := len(all.Keys) + len(all.Prefixes)
	slices.Sort(all.Keys)
	slices.Sort(all.Prefixes)
	all.Keys, all.Prefixes = slices.Compact(all.Keys), slices.Compact(all.Prefixes)
	attempt([]share{wholeShare(ledger, all)})

	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting -= count
	return true
}

func (r *repeats) take() (*Ledger, []repeat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.queues, func(_ *Ledger, queue []repeat) bool { return len(queue) == 0 })
	now := time.Now()
	hurry := !r.latest.IsZero() && !now.Before(r.latest)
	for ledger, queue := range r.queues {
		n := 0
		for keys := 0; n < len(queue) && keys < maxBatch && (hurry || !now.Before(queue[n].due)); n++ {
			keys += len(queue[n].Keys)
		}
		if n > 0 {
			r.queues[ledger] = queue[n:]
			return ledger, queue[:n]
		}
	}
	return nil, nil
}
