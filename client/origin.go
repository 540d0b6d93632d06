package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/internal/clock"
)

// origin calls a cache's Load and LoadMany.
type origin[V any] struct {
	id       loads.Identity
	clock    clock.Clock
	load     func(ctx context.Context, key string) (V, error)
	loadMany func(ctx context.Context, keys []string) (map[string]V, error)

	loads    atomic.Uint64
	loadTime atomic.Int64
}

func (o *origin[V]) fetch(ctx context.Context, requests []Request) []Result[V] {
	results := make([]Result[V], len(requests))
	if len(requests) == 1 {
		o.one(ctx, requests[0].Key, &results[0])
		return results
	}
	places := make([]int, len(requests))
	for i := range requests {
		places[i] = i
	}
	if len(requests) > 1 && o.loadMany != nil {
		places = o.many(ctx, requests, results)
	}
	var calls errgroup.Group
	calls.SetLimit(MaxParallelLoads)
	for _, i := range places {
		calls.Go(func() error {
			if results[i].Err = ctx.Err(); results[i].Err == nil {
				o.one(ctx, requests[i].Key, &results[i])
			}
			return nil
		})
	}
	_ = calls.Wait()
	return results
}

// one sets a result in place, since a loader that calls runtime.Goexit leaves no way to return it.
func (o *origin[V]) one(ctx context.Context, key string, result *Result[V]) {
	defer o.measure(o.begin(1))
	loads.Guard(func(err error) { result.Err = err }, func() {
		ctx := loads.Enter(ctx, &o.id, key)
		if o.load == nil {
			values, err := o.loadMany(ctx, []string{key})
			result.take(values, key, cutShort(ctx, err))
			return
		}
		value, err := o.load(ctx, key)
		if result.Err = cutShort(ctx, err); result.Err == nil {
			result.Value = value
		}
	})
}

// many returns the places of the keys that must be asked for singly: for a whole
// batch, ErrNotFound does not say which row is missing.
func (o *origin[V]) many(ctx context.Context, requests []Request, results []Result[V]) (unsure []int) {
	defer o.measure(o.begin(len(requests)))
	keys := make([]string, len(requests))
	for i, request := range requests {
		keys[i] = request.Key
	}
	fail := func(err error) {
		for i := range results {
			results[i].Err = err
		}
	}
	loads.Guard(fail, func() {
		values, err := o.loadMany(loads.EnterBatch(ctx, &o.id, keys), keys)
		err = cutShort(ctx, err)
		for i, request := range requests {
			if _, found := values[request.Key]; !found && errors.Is(err, ErrNotFound) {
				unsure = append(unsure, i)
			} else {
				results[i].take(values, request.Key, err)
			}
		}
	})
	return unsure
}

// cutShort distrusts an answer that came after its context ended. A loader that
// stopped early may not say so, and the rows that it left out would be kept as absent.
func cutShort(ctx context.Context, err error) error {
	if ctx.Err() != nil && (err == nil || errors.Is(err, ErrNotFound)) {
		return ctx.Err()
	}
	return err
}

// take sets the result of a key from what LoadMany returned.
func (r *Result[V]) take(values map[string]V, key string, err error) {
	switch value, found := values[key]; {
	case err != nil && !errors.Is(err, ErrNotFound):
		r.Err = err
	case found:
		r.Value = value
	default:
		r.Err = ErrNotFound
	}
}

func (o *origin[V]) begin(keys int) (start time.Duration) {
	o.loads.Add(uint64(keys))
	return o.clock.Now()
}

func (o *origin[V]) measure(start time.Duration) { o.loadTime.Add(int64(o.clock.Now() - start)) }
