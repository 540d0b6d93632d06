package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/store"
)

var errLoadPanicked = errors.New("hotkey: the load panicked")

// traced makes a runner tell a tracer of its loads.
func traced[V any](runner *loads.Runner[V], tracer Tracer, config CacheConfig[V]) {
	var sources []string
	for _, tier := range config.Tiers {
		name, _, _ := strings.Cut(strings.TrimLeft(fmt.Sprintf("%T", tier), "*"), "[")
		sources = append(sources, name)
	}
	sources = append(sources, SourceOrigin)
	fetch, callers := runner.Fetch, loads.NewCallers[V]()
	runner.Callers = callers
	runner.Fetch = func(ctx, caller context.Context, batch []*store.Load[V], results []store.Result[V]) {
		info := describeLoad(caller, config.Prefix, batch)
		ctx, trace := tracer.StartLoad(ctx, caller, info)
		stopJoining, reached := callers.Follow(batch, trace.Join), &depths{byKey: map[string]int{}}
		returned := false
		defer func() {
			stopJoining()
			answers := make([]Answer, len(batch))
			for i, key := range info.Keys {
				if answers[i] = (Answer{sources[reached.of(key)], errLoadPanicked}); returned {
					answers[i].Err = results[i].Err
				}
			}
			trace.End(answers)
		}()
		fetch(context.WithValue(ctx, depthsKey{}, reached), caller, batch, results)
		returned = true
	}
}

func describeLoad[V any](caller context.Context, prefix string, batch []*store.Load[V]) LoadInfo {
	info := LoadInfo{Prefix: prefix, Keys: make([]string, len(batch)), Cause: CauseRead}
	if caller == loads.NoCaller {
		info.Cause = CauseFill
	}
	for i, load := range batch {
		if info.Keys[i] = load.Key; load.Refresh {
			info.Cause = CauseRefresh
		}
	}
	return info
}

// depths is how many tiers each key of a traced load has passed. It travels in
// the context, since a tier need not hand back the results that it was given.
type depths struct {
	mu    sync.Mutex
	byKey map[string]int
}

type depthsKey struct{}

func (d *depths) of(key string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byKey[key]
}

// behind returns a fetch that notes, for a traced load, that its keys have passed so many tiers.
func behind[V any](tiers int, fetch Fetch[V]) Fetch[V] {
	return func(ctx context.Context, requests []Request) []Result[V] {
		if d, ok := ctx.Value(depthsKey{}).(*depths); ok {
			d.mu.Lock()
			for _, request := range requests {
				d.byKey[request.Key] = max(d.byKey[request.Key], tiers)
			}
			d.mu.Unlock()
		}
		return fetch(ctx, requests)
	}
}
