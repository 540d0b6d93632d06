// Package client is the hotkey SDK. A Client counts a service's reads and hears
// which keys are hot across the fleet; a Cache keeps those keys, or all that it
// reads, fresh in local memory.
//
// A read never fails because of the cluster, and waits for it at most 5 ms, to
// save a load. Keys are any bytes. Everything here is safe for concurrent use.
package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/core"
	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// ErrClosed is the cause of what fails because the Client, or the Cache, is closed.
var ErrClosed = core.ErrClosed

const closeTimeout = 3 * time.Second

// Client is one process's link to the cluster, for one app.
type Client struct {
	clock  clock.Clock
	logger *slog.Logger
	tracer Tracer
	core   *core.Core
	reads  *core.Reads
	writer *writes.Writer
	fleet  *fleet.Fleet // nil in standalone mode

	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once
}

// New returns a client, which links to the cluster in the background.
func New(config Config) (*Client, error) {
	rules, err := detector.Compile(config.Rules)
	if err = errors.Join(config.check(), err); err != nil {
		return nil, fmt.Errorf("hotkey: %w", err)
	}
	config = config.withDefaults()
	c := &Client{clock: clock.New(), logger: config.Logger, tracer: config.Tracer}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.core = core.New(core.Config{
		App: config.App, Standalone: config.Standalone, Rules: rules, Clock: c.clock,
		Tiers:  func() *pb.Tiers { return c.writer.Tiers() },
		Missed: func() { c.writer.ClearPrivate() },
		Delete: func(request *pb.Deletion, answer func(error)) {
			c.workers.Go(func() { c.writer.Delete(c.ctx, request, answer) })
		},
	})
	c.reads = core.NewReads(c.core)
	if config.Standalone {
		c.writer = writes.New(writes.NoCluster{}, c.core.Discard)
	} else {
		c.fleet = fleet.New(c.ctx, fleet.Config{
			App: config.App, ClientName: config.Name, ClientID: rand.Uint64(), Seeds: config.Nodes, Caller: config.caller(), Logger: config.Logger,
			Router: c.core.Router, Open: c.core.Open,
		})
		c.writer = writes.New(c.fleet, c.core.Discard)
		c.workers.Go(c.fleet.Run)
		c.workers.Go(func() { c.reads.Run(c.ctx) })
	}
	c.workers.Go(func() { c.reads.KeepTicking(c.ctx) })
	c.workers.Go(func() { c.writer.Run(c.ctx) })
	return c, nil
}

// WaitReady waits until the client is linked to all live nodes and has the hot
// set. Nothing else needs that: it is for tests, and for failing fast at start-up.
func (c *Client) WaitReady(ctx context.Context) error {
	if c.fleet != nil {
		if err := c.fleet.WaitReady(ctx); err != nil {
			return fmt.Errorf("hotkey: not ready: %w", err)
		}
	}
	return context.Cause(c.ctx)
}

// Observe counts one read of a key, and reports whether the key is hot.
func (c *Client) Observe(key string) bool { return c.reads.Observe(ring.Hash(key), key) != nil }

// ObserveSize adds the size of its value, in bytes, to a read that Observe has counted.
func (c *Client) ObserveSize(key string, size int) { c.reads.ObserveSize(ring.Hash(key), key, size) }

// ObserveWrite counts one write of a key. size is the bytes of its new value, or 0 if
// they are not known. It invalidates nothing. An invalidation counts as a write too,
// and the two count as one if this client makes them within a second.
func (c *Client) ObserveWrite(key string, size int) { c.reads.ObserveWrite(ring.Hash(key), key, size) }

// IsHot reports whether a key is hot, and counts nothing.
func (c *Client) IsHot(key string) bool { return c.core.Hot.Get(key) != nil }

// Allow counts one call for a key, and reports whether its rule's limit admits
// it. A limit holds for the whole fleet, and applies only while the key is hot.
// Keys may have any length; the empty key is always admitted.
func (c *Client) Allow(key string) bool {
	allowed, _ := c.Check(key)
	return allowed
}

// Check is Allow, and also says how long a refused caller should wait.
func (c *Client) Check(key string) (allowed bool, retryAfter time.Duration) {
	key = limit.FitKey(key)
	if hot := c.reads.Observe(ring.Hash(key), key); hot != nil {
		if bucket := hot.Bucket(); bucket != nil {
			return bucket.Take(c.clock.Now())
		}
	}
	return true, 0
}

// Flush sends all pending counts, and waits until the nodes have counted them
// and any keys that this made hot have arrived. Reports go by themselves: this
// is for tests and short programs.
func (c *Client) Flush(ctx context.Context) error { return c.reads.Flush(ctx) }

// Close sends the counts and invalidations that are pending, for up to 3 s, and
// stops the client. Its error says what was left unsent. Afterwards no key is
// hot, and a Cache loads on every read.
func (c *Client) Close() (err error) {
	c.closing.Do(func() {
		ctx, cancel := context.WithTimeout(c.ctx, closeTimeout)
		defer cancel()
		err = c.Flush(ctx)
		if owed := c.writer.Drain(ctx); owed > 0 {
			err = errors.Join(err, fmt.Errorf("%w: closed with %d still owed", ErrUnconfirmed, owed))
		}
		// Values go before the links, whose end lets nodes confirm invalidations without this client.
		c.core.Caches.Close()
		c.cancel(ErrClosed)
		c.core.Hot.Close()
		c.workers.Wait()
	})
	return err
}
