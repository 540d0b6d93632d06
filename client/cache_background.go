package client

import (
	"context"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
)

const (
	maxJobs = 1 << 16
	// jobBatch is how many fills and refreshes share one call of LoadMany.
	jobBatch = 100
	// Fills are spread over this much for each client, so that the origin sees
	// no more than 1,000 a second for one key, up to the maximum.
	fillSpreadPerClient, maxFillSpread = time.Millisecond, 2 * time.Second
	// refreshPause is the least time between two refreshes of one value.
	refreshPause = 500 * time.Millisecond
)

// job is a fill or a refresh. It lapses if the entry's value is no longer old,
// so an invalidation causes no load.
type job[V any] struct {
	entry *entry[V]
	old   *value[V]
}

func (c *Cache[V]) fill(e *entry[V]) {
	others := time.Duration(c.client.pace.Load().clients - 1)
	time.AfterFunc(clock.Between(0, min(others*fillSpreadPerClient, maxFillSpread)), func() { c.enqueue(job[V]{entry: e}) })
}

func (c *Cache[V]) refresh(e *entry[V], v *value[V], now time.Duration) {
	if due := v.nextRefreshAt.Load(); int64(now) >= due && v.nextRefreshAt.CompareAndSwap(due, int64(now+refreshPause)) {
		c.enqueue(job[V]{e, v})
	}
}

// enqueue may drop a job: a later read then loads the key.
func (c *Cache[V]) enqueue(j job[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.jobs) >= maxJobs || c.client.ctx.Err() != nil {
		return
	}
	if c.jobs = append(c.jobs, j); c.workers < c.config.MaxBackgroundLoads {
		c.workers++
		go c.work()
	}
}

func (c *Cache[V]) work() {
	// A value loaded just before the first lease would have to be loaded again.
	if client := c.client; !isClosed(client.fleet.everReady) {
		select {
		case <-client.fleet.everReady:
		case <-client.ctx.Done():
		case <-time.After(lease.Term - client.clock.Now()):
		}
	}
	for flights := c.nextJobs(); len(flights) > 0; flights = c.nextJobs() {
		go c.fly(c.client.ctx, context.Background(), flights)
		<-flights[0].done
	}
}

// nextJobs begins the next batch of jobs, or else retires the worker.
func (c *Cache[V]) nextJobs() (flights []*flight[V]) {
	size := 1
	if c.config.LoadMany != nil {
		size = jobBatch
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.client.clock.Now()
	for len(c.jobs) > 0 && len(flights) < size && c.client.ctx.Err() == nil {
		j := c.jobs[0]
		c.jobs[0], c.jobs = job[V]{}, c.jobs[1:]
		key := j.entry.hot.key
		if c.entries.Get(key) == j.entry && j.entry.value.Load() == j.old && !c.joinable(c.flights[key], now) {
			f := c.newFlight(key)
			f.refresh = j.old != nil
			c.begin(f)
			flights = append(flights, f)
		}
	}
	if len(flights) == 0 {
		c.workers--
	}
	return flights
}
