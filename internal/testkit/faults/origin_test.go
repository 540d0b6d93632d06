//go:build linux

package faults

import (
	"context"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

const (
	originConnections = 20
	originLatency     = 20 * time.Millisecond
)

// origin stands for a database behind a pool. A query waits its turn for a
// connection, and gives that up as soon as its context ends.
type origin struct {
	connections chan struct{}

	mu           sync.Mutex
	versions     map[string]int64
	loads        []Moment
	stalledUntil time.Time
}

func newOrigin() *origin {
	return &origin{connections: make(chan struct{}, originConnections), versions: map[string]int64{}}
}

func (o *origin) stall(length time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stalledUntil = now().Add(length)
}

// load answers with the version at its start, so that a write can overtake it.
func (o *origin) load(ctx context.Context, key string) (int64, error) {
	o.mu.Lock()
	version := o.versions[key]
	o.loads = append(o.loads, Moment{key, now()})
	o.mu.Unlock()
	return version, o.query(ctx)
}

// commit raises a key's version, unless it fails.
func (o *origin) commit(ctx context.Context, key string) (int64, error) {
	if err := o.query(ctx); err != nil {
		return 0, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.versions[key]++
	return o.versions[key], nil
}

func (o *origin) query(ctx context.Context) error {
	select {
	case o.connections <- struct{}{}:
		defer func() { <-o.connections }()
	case <-ctx.Done():
		return ctx.Err()
	}
	o.mu.Lock()
	stall := max(0, o.stalledUntil.Sub(now()))
	o.mu.Unlock()
	if !clock.Sleep(ctx, stall+originLatency) {
		return ctx.Err()
	}
	return nil
}
