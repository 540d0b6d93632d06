// Package client is the hotkey SDK. A Client counts a service's reads and hears
// which keys are hot across the fleet; a Cache keeps those keys in local memory.
//
// A read never waits for the cluster, and never fails because of it. Keys are
// any bytes. Everything here is safe for concurrent use.
package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/keymap"
	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/ring"
)

// ErrClosed is the cause of what fails because the Client is closed.
var ErrClosed = errors.New("hotkey: the client is closed")

const (
	tickEvery    = 100 * time.Millisecond
	closeTimeout = 3 * time.Second
)

// Client is one process's link to the cluster, for one app.
type Client struct {
	config  Config
	clock   clock.Clock
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once

	// Reads use these without the lock. They change under it.
	hot    *keymap.Map[hotKey]
	rules  atomic.Pointer[detector.Rules]
	lease  atomic.Pointer[lease.Lease]
	routes atomic.Pointer[routes]
	pace   atomic.Pointer[pace]
	caches atomic.Pointer[[]*cacheHandle]

	reporter    reporter
	writer      *writes.Writer
	busy        chan struct{} // signals that ticks have work again
	invalidKeys atomic.Uint64

	// mu comes before any cache's lock.
	mu         sync.Mutex
	fleet      fleet
	local      *detector.Detector // decides in standalone mode, and for owners that are out of reach
	localBasis localBasis
	hotList    []*hotKey    // the same keys as hot, for walking
	cooled     [2][]*hotKey // in this tick and the last: a read may still be counting on them
	watchers   map[*watcher]struct{}
}

// New returns a client, which links to the cluster in the background.
func New(config Config) (*Client, error) {
	rules, err := detector.Compile(config.Rules)
	if err = errors.Join(config.check(), err); err != nil {
		return nil, fmt.Errorf("hotkey: %w", err)
	}
	c := &Client{
		config: config.withDefaults(), clock: clock.New(),
		hot: keymap.New[hotKey](), watchers: map[*watcher]struct{}{},
		reporter: newReporter(), fleet: newFleet(), busy: make(chan struct{}, 1),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.writer = writes.New(cluster{c}, func(batch writes.Batch) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.discard(batch.Keys, batch.Prefixes)
	})
	c.rules.Store(rules)
	c.routes.Store(&routes{view: &lease.View{}})
	c.pace.Store(&pace{clients: 1, interval: tickEvery})
	c.caches.Store(&[]*cacheHandle{})
	c.local = detector.New(detector.NewTable(localMemory), config.App, rules)

	if config.Standalone {
		c.lease.Store(lease.Forever())
		c.fleet.setReady(true)
	} else {
		c.workers.Go(c.keepDiscovering)
		c.workers.Go(c.keepReporting)
	}
	c.workers.Go(c.keepTicking)
	c.workers.Go(func() { c.writer.Run(c.ctx) })
	return c, nil
}

// Observe counts one read of a key, and reports whether the key is hot.
func (c *Client) Observe(key string) bool { return c.observe(key) != nil }

func (c *Client) observe(key string) *hotKey {
	hash := ring.Hash(key)
	if h := c.hot.Find(hash, key); h != nil {
		h.otherReads.Inc()
		return h
	}
	switch {
	case !countable(key):
		c.invalidKeys.Add(1)
	case c.config.Standalone:
		return c.countAlone(key)
	default:
		c.count(hash, key)
	}
	return nil
}

func countable(key string) bool { return key != "" && len(key) <= MaxKeyLen }

// IsHot reports whether a key is hot, and counts nothing.
func (c *Client) IsHot(key string) bool { return c.hot.Get(key) != nil }

func (c *Client) keepTicking() {
	const demandTicks, sweepTicks = int(wire.DemandInterval / tickEvery), int(time.Second / tickEvery)
	for tick := 1; clock.Sleep(c.ctx, tickEvery); tick++ {
		c.mu.Lock()
		now := c.clock.Now()
		c.gather(now)
		c.cooled = [2][]*hotKey{nil, c.cooled[0]}
		c.reviewLocal(now, tick%sweepTicks == 0)
		c.reviewHotKeys(now)
		if tick%demandTicks == 0 {
			c.stateDemand(now)
		}
		idle := tick%sweepTicks == 0 && len(c.hotList)+len(c.cooled[0])+len(c.cooled[1])+c.local.Len() == 0
		c.mu.Unlock()
		if idle {
			c.await(c.busy)
		}
	}
}

// await waits for a signal, and reports false if the client closed instead.
func (c *Client) await(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-c.ctx.Done():
		return false
	}
}

// Close sends the counts and invalidations that are pending, for up to 3 s, and
// stops the client. Its error says what was left unsent. Afterwards no key is
// hot, and a Cache loads on every read.
func (c *Client) Close() (err error) {
	c.closing.Do(func() {
		ctx, cancel := context.WithTimeout(c.ctx, closeTimeout)
		defer cancel()
		err = c.Flush(ctx)
		owed := c.writer.Drain(ctx)

		c.mu.Lock() // so that nothing starts a worker or heats a key from here on
		// Values go before the links, whose end lets nodes confirm invalidations without this client.
		for _, h := range slices.Backward(c.hotList) {
			c.cool(h)
		}
		c.cancel(ErrClosed)
		c.mu.Unlock()
		c.workers.Wait()

		if owed > 0 {
			err = errors.Join(err, fmt.Errorf("%w: closed with %d still owed", ErrUnconfirmed, owed))
		}
	})
	return err
}
