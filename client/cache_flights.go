package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/internal/lease"
)

const (
	maxBatch    = 1000
	maxInFlight = 1 << 16
	// How long the readers of a cold key wait for the load before theirs.
	maxQueueing = 100 * time.Millisecond
)

// flight is one load of one key.
//
// Nobody hears of a cold key's invalidation, so its readers cannot join a load
// that has begun. They share the next one instead.
type flight[V any] struct {
	key     string
	done    chan struct{}
	result  Result[V] // once done
	weight  int64
	refresh bool

	// The cache's lock guards the rest.
	begun   bool
	started time.Duration
	stamp   lease.Stamp
	entry   *entry[V] // where the result goes, if the key was hot at the start
	next    *flight[V]
}

func (c *Cache[V]) loadAll(ctx context.Context, keys []string, keep func(string, *Result[V])) {
	for batch := range slices.Chunk(keys, maxBatch) {
		results := c.load(ctx, batch)
		for i, key := range batch {
			keep(key, &results[i])
		}
	}
}

// load returns a result for each of some distinct keys.
func (c *Cache[V]) load(ctx context.Context, keys []string) []Result[V] {
	results := make([]Result[V], len(keys))
	if err := ctx.Err(); err != nil {
		return failAll(results, err)
	}
	for i, f := range c.board(ctx, keys, results) {
		if f == nil {
			continue
		}
		select {
		case <-f.done:
			results[i] = f.result
		case <-ctx.Done():
			results[i].Err = ctx.Err()
		}
		if errors.Is(results[i].Err, errAbandoned) {
			results[i] = c.load(ctx, keys[i:i+1])[0]
		}
	}
	return results
}

// board finds or starts a flight for each key, or else sets its result.
func (c *Cache[V]) board(caller context.Context, keys []string, results []Result[V]) []*flight[V] {
	flights := make([]*flight[V], len(keys))
	var begun, queued []*flight[V]
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.client.clock.Now()
	for i, key := range keys {
		e := c.entries.Get(key)
		hot := e != nil
		if hot {
			if v := e.value.Load(); v.servable(now) {
				results[i] = v.Result
				continue
			}
		}
		switch running := c.flights[key]; {
		case loads.NestingOf(caller) != nil:
			if results[i].Err = loads.NestingOf(caller).Check(&c.origin.id, key); results[i].Err == nil {
				flights[i] = c.newFlight(key)
				begun = append(begun, flights[i])
			}
		case c.joinable(running, now), running != nil && !hot && c.client.config.Standalone:
			flights[i] = running
		case running != nil && !hot && running.next != nil && !running.next.begun:
			flights[i] = running.next
		case c.inFlight >= maxInFlight:
			results[i].Err = ErrOverloaded
		case running != nil && !hot:
			running.next = c.newFlight(key)
			flights[i], queued = running.next, append(queued, running.next)
		default:
			flights[i] = c.newFlight(key)
			begun = append(begun, flights[i])
		}
	}
	c.takeOff(caller, begun)
	if len(queued) > 0 {
		time.AfterFunc(maxQueueing, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.takeOff(context.Background(), queued)
		})
	}
	return flights
}

// joinable reports whether the flight's result would be served from the cache now.
func (c *Cache[V]) joinable(f *flight[V], now time.Duration) bool {
	return f != nil && f.entry != nil && f.stamp.Fresh(now)
}

func (c *Cache[V]) newFlight(key string) *flight[V] {
	c.inFlight++
	return &flight[V]{key: key, done: make(chan struct{})}
}

// takeOff starts, as one batch, those of the flights that have not begun.
func (c *Cache[V]) takeOff(caller context.Context, flights []*flight[V]) {
	flights = slices.DeleteFunc(flights, func(f *flight[V]) bool { return f.begun })
	if len(flights) == 0 {
		return
	}
	for _, f := range flights {
		c.begin(f)
	}
	go c.fly(context.Background(), caller, flights)
}

func (c *Cache[V]) begin(f *flight[V]) {
	f.begun, f.started = true, c.client.clock.Now()
	// The lease is read first: a claim that outlasts it is harmless, one that precedes it is not.
	held := c.client.lease.Load()
	f.entry = c.entries.Get(f.key)
	f.stamp = lease.NewStamp(f.started, held, f.entry != nil && f.entry.hot.announced.Load())
	// A flight that queued behind a discarded one must not displace a newer one.
	if !c.joinable(c.flights[f.key], f.started) {
		c.flights[f.key] = f
	}
}

// errAbandoned ends a fill or refresh when the client closes. Its readers load for themselves.
var errAbandoned = errors.New("hotkey: the load was abandoned")

// fly runs a batch of flights. They land at the timeout at the latest, even if
// the loader ignores its context.
func (c *Cache[V]) fly(parent, caller context.Context, flights []*flight[V]) {
	ctx, cancel := context.WithTimeout(parent, c.config.LoadTimeout)
	defer cancel()
	var once sync.Once
	land := func(results []Result[V], weights []int64) {
		once.Do(func() {
			if parent.Err() != nil {
				failAll(results, errAbandoned)
			}
			c.land(flights, results, weights)
		})
	}
	fail := func(err error) { land(failAll(make([]Result[V], len(flights)), err), nil) }
	defer context.AfterFunc(ctx, func() {
		fail(fmt.Errorf("hotkey: the load took more than %v: %w", c.config.LoadTimeout, ctx.Err()))
	})()

	loads.Guard(fail, func() {
		loadCtx := loads.NestingOf(caller).Carry(ctx)
		if c.config.LoadContext != nil {
			loadCtx = c.config.LoadContext(loadCtx, caller)
		}
		requests := make([]Request, len(flights))
		for i, f := range flights {
			requests[i] = Request{Key: f.key, Hot: f.entry != nil, Refresh: f.refresh, Nested: loads.NestingOf(caller) != nil}
		}
		results := c.tiers.fetch(loadCtx, requests)
		land(results, c.weigh(flights, results))
	})
}

func (c *Cache[V]) weigh(flights []*flight[V], results []Result[V]) (weights []int64) {
	if c.config.Weigh == nil {
		return nil
	}
	weights = make([]int64, len(flights))
	for i, f := range flights {
		if f.entry != nil && results[i].Err == nil {
			weights[i] = max(0, c.config.Weigh(f.key, results[i].Value))
		}
	}
	return weights
}

func (c *Cache[V]) land(flights []*flight[V], results []Result[V], weights []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.client.clock.Now()
	var next []*flight[V]
	for i, f := range flights {
		if f.result = results[i]; weights != nil {
			f.weight = weights[i]
		}
		answered := f.result.Err == nil || errors.Is(f.result.Err, ErrNotFound)
		if !answered {
			c.handle.loadErrors.Add(1)
		}
		if c.flights[f.key] == f {
			delete(c.flights, f.key)
			if f.entry != nil && answered {
				c.store(f.entry, c.newValue(f, now))
			}
		}
		if f.next != nil {
			next = append(next, f.next)
		}
		c.inFlight--
		close(f.done)
	}
	c.takeOff(context.Background(), next)
}

func failAll[V any](results []Result[V], err error) []Result[V] {
	for i := range results {
		results[i] = Result[V]{Err: err}
	}
	return results
}
