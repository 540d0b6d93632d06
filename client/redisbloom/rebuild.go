package redisbloom

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// buildLease is how long a builder that has died keeps others from starting.
	buildLease = 15 * time.Second
	// stepTimeout is generous, since a step that fails wastes a scan of the database.
	stepTimeout = buildLease / 3
	// Maintain looks at the filter this often, and up to maxPause apart while rebuilds fail.
	checkEvery, maxPause = 2 * time.Second, 5 * time.Minute
)

// Rebuild replaces the filter with one of the keys of source, and those that any
// process adds meanwhile. Reads use the old filter until it has succeeded.
//
// Its error matches bloom.ErrRebuilding if some process is already rebuilding, and
// bloom.ErrInterrupted if Redis lost the new filter.
func (f *Filter[V]) Rebuild(ctx context.Context, source bloom.Source) error {
	return f.rebuild(ctx, source, 0)
}

// Maintain rebuilds the filter whenever it is missing, in doubt or past half its
// MaxAge, until ctx ends. Every process may run it: one of them does the work.
func (f *Filter[V]) Maintain(ctx context.Context, source bloom.Source) {
	usual := min(checkEvery, f.config.MaxAge/8)
	for pause := usual; ; {
		scanned := false
		err := f.rebuild(ctx, func(ctx context.Context, add func(string)) error {
			scanned = true
			return source(ctx, add)
		}, f.config.MaxAge/2)
		if err == nil || errors.Is(err, bloom.ErrRebuilding) || ctx.Err() != nil {
			pause = usual
		} else {
			f.config.Logger.Warn("hotkey: the Bloom filter was not rebuilt", "error", err)
			if scanned { // which is costly for the database
				pause = min(2*pause, maxPause)
			}
		}
		if !clock.Sleep(ctx, clock.Between(pause/2, pause)) {
			return
		}
	}
}

// rebuild also counts as refused if unlessLeft is positive, and the filter will live longer than that.
func (f *Filter[V]) rebuild(ctx context.Context, source bloom.Source, unlessLeft time.Duration) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("hotkey: rebuild %q: %w", f.config.Name, err)
		}
	}()
	builder := rand.Text()
	begun, err := f.run(ctx, stepTimeout, nil, "begin", builder, buildLease.Milliseconds(), f.bits, f.hashes, unlessLeft.Milliseconds()).Bool()
	if !begun && err == nil {
		return bloom.ErrRebuilding
	}
	defer f.abandon(ctx, builder) // it may have begun although the reply was lost
	if err != nil {
		return err
	}
	if err := f.fill(ctx, builder, source); err != nil {
		return err
	}
	return f.step(ctx, nil, "finish", builder, f.config.MaxAge.Milliseconds())
}

// fill feeds all of source to the new filter, and renews its lease while source is slow.
func (f *Filter[V]) fill(ctx context.Context, builder string, source bloom.Source) error {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	feed := func(keys []string) {
		if ctx.Err() != nil {
			return
		}
		if err := f.step(ctx, keys, "feed", builder, buildLease.Milliseconds()); err != nil {
			stop(err)
		}
	}
	renewing.Go(func() {
		for clock.Sleep(ctx, buildLease/3) {
			feed(nil)
		}
	})

	var batch []string
	err := source(ctx, func(key string) {
		if batch = append(batch, key); len(batch) == batchSize {
			feed(batch)
			batch = batch[:0]
		}
	})
	if err == nil {
		feed(batch)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// step runs an operation that needs the builder's filter to be there still.
func (f *Filter[V]) step(ctx context.Context, keys []string, operation ...any) error {
	if done, err := f.run(ctx, stepTimeout, keys, operation...).Bool(); !done {
		return cmp.Or(err, bloom.ErrInterrupted)
	}
	return nil
}

// abandon removes a filter that was not finished. If that fails, its lease does it.
func (f *Filter[V]) abandon(ctx context.Context, builder string) {
	f.run(context.WithoutCancel(ctx), writeTimeout, nil, "abandon", builder)
}
