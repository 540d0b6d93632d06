// Package rediscache protects the Redis behind an existing go-redis client, with no
// change to its keys, its values or its writers:
//
//	front, err := rediscache.Attach(c, rdb, rediscache.Config{Prefixes: []string{"product:"}})
//
// The client's reads of hot keys are then answered from memory, with the replies that
// Redis would give. A write through any front is seen at once. Any other change is seen
// within milliseconds where Redis announces it, and always within 5 s.
package rediscache

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/front"
	"github.com/hotkey/hotkey/client/redishook"
	"github.com/hotkey/hotkey/internal/clock"
)

// attachTimeout bounds each wait for Redis while attaching.
const attachTimeout = time.Second

// Config configures Attach. With the zero value, keys are only counted.
type Config struct {
	// Prefixes say which keys may be cached. Writes of those keys are invalidated in
	// every front before they return, so give all fronts of an app the same.
	Prefixes []string
	// Keep says which of those keys stay in memory. Default: client.KeepHot.
	Keep client.Keep
	// MaxBytes caps the memory of all replies. One key may take an eighth. Default: 64 MiB.
	MaxBytes int64
	// MaxAge is how long a reply is served. It bounds how long a change that Redis does
	// not announce stays unseen, so above the default of 4 s that can pass 5 s.
	MaxAge time.Duration
}

// Stats describes a front since it was attached.
type Stats struct {
	// Commands is all that have passed through, answered from memory or not.
	Commands uint64
	// Hits and Misses are the reads of keys under the prefixes that were answered from memory, and by Redis.
	Hits, Misses uint64
	// Unconfirmed is how often a write returned before the cluster had confirmed its invalidation.
	Unconfirmed uint64
	// CachedKeys and CachedBytes are what is in memory now.
	CachedKeys  int
	CachedBytes int64
	// Untracked is how many servers cannot tell the front of changes now. Nothing of theirs is cached.
	Untracked int
}

// Front stands between one go-redis client and its servers.
type Front struct {
	engine *front.Front
	// counter is also the key in the context of a command that it has counted.
	counter redis.Hook
	closed  atomic.Bool
	nodes   sync.Map // weak pointers to the clients that have their hooks

	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// sharded is a ClusterClient or a Ring.
type sharded interface {
	AddHook(redis.Hook)
	OnNewNode(func(*redis.Client))
	ForEachShard(context.Context, func(context.Context, *redis.Client) error) error
}

// Attach puts a front into a plain, failover, cluster or ring client. Redis need not be up.
//
// It closes the client's idle connections, since only new ones can be answered from
// memory. Those in use, and those that pipelines have used, are only counted and
// invalidated for. So attach before the client gets busy. A plain GET is quickest if no
// hook is added afterwards.
func Attach(c *client.Client, rdb redis.UniversalClient, config Config) (*Front, error) {
	if rdb == nil {
		return nil, errors.New("hotkey: the Redis client is nil")
	}
	engine, err := front.New(c, front.Config(config))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &Front{engine: engine, counter: redishook.New(c), cancel: cancel}
	switch rdb := rdb.(type) {
	case *redis.Client:
		f.attachUsed(ctx, rdb)
	case sharded:
		rdb.AddHook(f.counter) // here too, so that a redirected command counts once
		rdb.OnNewNode(f.attach)
		if !f.attachShards(ctx, rdb) {
			f.workers.Go(func() {
				for clock.Sleep(ctx, attachTimeout) && !f.attachShards(ctx, rdb) {
					continue
				}
			})
		}
	default:
		f.Close()
		return nil, fmt.Errorf("hotkey: cannot attach to a %T; give the go-redis client itself", rdb)
	}
	return f, nil
}

// attachShards attaches to the nodes that a client knows already, and reports whether that is done.
func (f *Front) attachShards(ctx context.Context, rdb sharded) bool {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	err := rdb.ForEachShard(ctx, func(ctx context.Context, node *redis.Client) error {
		f.attachUsed(ctx, node)
		return nil
	})
	return err == nil || errors.Is(err, redis.ErrClosed)
}

// attachUsed attaches to a client that may have connections, and closes those that are idle.
func (f *Front) attachUsed(ctx context.Context, node *redis.Client) {
	f.attach(node)
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	// A new client may still be dialling its first connections.
	for int(node.PoolStats().TotalConns) < min(node.Options().MinIdleConns, node.Options().PoolSize) && clock.Sleep(ctx, time.Millisecond) {
		continue
	}
	for range node.PoolStats().IdleConns {
		conn := node.EphemeralConn()
		defer conn.Close() // only at the end, so that each takes another
		if conn.Ping(ctx).Err() != nil {
			return
		}
	}
}

func (f *Front) attach(node *redis.Client) {
	id := weak.Make(node) // so that a node which has left its cluster can be collected
	if _, attached := f.nodes.LoadOrStore(id, true); !attached && !f.closed.Load() {
		runtime.AddCleanup(node, f.nodes.Delete, any(id))
		node.AddHook(newHook(f, node.Options()))
	}
}

// Stats returns the front's figures.
func (f *Front) Stats() Stats { return Stats(f.engine.Stats()) }

// Close drops all replies and closes the front's own connections. The go-redis client
// goes on without it, except that its keys are still counted.
func (f *Front) Close() {
	f.closed.Store(true)
	f.cancel()
	f.workers.Wait()
	f.engine.Close()
}
