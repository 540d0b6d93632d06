// Package redisconn sends commands to one Redis server, a Sentinel group or a
// Cluster, so that a master that fails delays nobody for long, and nobody at all
// whose keys are on other masters.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client/internal/workers"
)

// Config configures a Conn. Every field is required.
type Config struct {
	// Prefix begins the names that the Redis user may read.
	Prefix string
	// Timeout bounds a round trip, whatever the options of the go-redis client.
	Timeout time.Duration
	// Patience returns how long Read and Try wait for a few calls, while their master
	// answers no others. Batches get longer, up to Timeout.
	Patience func() time.Duration
	Logger   *slog.Logger
}

// Conn sends calls in one pipeline for each master, and returns a reply to each call.
type Conn struct {
	config Config
	server *redis.Client // nil if the user gave a ClusterClient
	// cluster is the user's client, or one made when server turned out to be a member.
	cluster    atomic.Pointer[redis.ClusterClient]
	discovered atomic.Bool

	mu       sync.Mutex
	breakers map[string]*breaker // by the master's address; "" for a single server, and for discovery

	workers  workers.Pool
	failures atomic.Uint64
	refusals throttle
}

// New does not contact Redis. It refuses a Ring, which moves keys while a shard is
// down and so loses writes, and a wrapper, which would hide what Redis is.
func New(rdb redis.Scripter, config Config) (*Conn, error) {
	if value := reflect.ValueOf(rdb); rdb == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, errors.New("the Redis client is nil")
	}
	c := &Conn{config: config, breakers: map[string]*breaker{}}
	switch rdb := rdb.(type) {
	case *redis.Client:
		c.server = rdb
	case *redis.ClusterClient:
		c.cluster.Store(rdb)
	default:
		return nil, fmt.Errorf("the Redis client must be a *redis.Client or a *redis.ClusterClient, not a %T", rdb)
	}
	return c, nil
}

// Do is for calls that must succeed. It sends them even to a master whose breaker
// is open, and waits for up to timeout.
func (c *Conn) Do(ctx context.Context, timeout time.Duration, calls ...Call) []*redis.Cmd {
	return c.send(ctx, calls, nil, func(t trip) []*redis.Cmd { return c.insist(ctx, timeout, t) })
}

// Read is for calls that the caller can do without. It waits briefly, and fails at
// once for a master whose breaker is open. If a call succeeds when nobody waits for
// it any more, it is followed by what undo returns for its key. undo may be nil.
func (c *Conn) Read(ctx context.Context, undo func(key string) Call, calls ...Call) []*redis.Cmd {
	if ctx.Err() != nil {
		return failed(len(calls), context.Cause(ctx))
	}
	return c.send(ctx, calls, undo, func(t trip) []*redis.Cmd {
		t.optional = true
		return c.attempt(ctx, t)
	})
}

// Try waits like Read, but sends the calls even if the breaker is open or ctx has ended.
func (c *Conn) Try(ctx context.Context, calls ...Call) []*redis.Cmd {
	return c.send(ctx, calls, nil, func(t trip) []*redis.Cmd { return c.attempt(ctx, t) })
}

// Failures counts the round trips that failed, in whole or in part.
func (c *Conn) Failures() uint64 { return c.failures.Load() }

func (c *Conn) send(ctx context.Context, calls []Call, undo func(string) Call, run func(trip) []*redis.Cmd) []*redis.Cmd {
	if len(calls) == 0 {
		return nil
	}
	if err := c.discover(run); err != nil {
		return failed(len(calls), err)
	}
	runAt := func(master string, calls []Call) []*redis.Cmd {
		t := trip{master: master, calls: calls, undo: undo}
		via := c.clientFor(ctx, t)
		t.via, t.run = via, func(ctx context.Context) []*redis.Cmd { return pipeline(ctx, via, calls) }
		return run(t)
	}
	if len(calls) == 1 || !c.Clustered() {
		return runAt(c.masterOf(ctx, calls[0].Key()), calls)
	}
	byMaster := map[string][]int{}
	for i, call := range calls {
		master := c.masterOf(ctx, call.Key())
		byMaster[master] = append(byMaster[master], i)
	}
	replies := make([]*redis.Cmd, len(calls))
	var trips sync.WaitGroup
	for master, indexes := range byMaster {
		some := make([]Call, len(indexes))
		for n, i := range indexes {
			some[n] = calls[i]
		}
		trips.Go(func() {
			for n, reply := range runAt(master, some) {
				replies[indexes[n]] = reply
			}
		})
	}
	trips.Wait()
	return replies
}
