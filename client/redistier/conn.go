package redistier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const maxPipeline = 1000

var errTimeout = errors.New("no answer from Redis in time")

// conn sends pipelines of commands on one key each, which a Cluster takes
// whatever their slots.
type conn struct {
	client  redis.UniversalClient
	cluster *redis.ClusterClient // nil unless the client is one
	timeout time.Duration

	failures, deleted atomic.Uint64
}

// within stops waiting for a call at the timeout, which go-redis by default does
// not. Its pool bounds the calls that are left behind.
func within[T any](ctx context.Context, timeout time.Duration, run func(context.Context) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := run(ctx)
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		if o.err == nil || ctx.Err() == nil {
			return o.value, o.err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

type script struct{ source, hash string }

func newScript(source string) script { return script{source, redis.NewScript(source).Hash()} }

// call is one run of a script on one key.
type call struct {
	name string
	args []any
}

// sentOnce is a command that go-redis does not send again after a broken connection.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// eval returns a reply to each call. No call runs twice.
func (c *conn) eval(ctx context.Context, s script, calls []call) []*redis.Cmd {
	replies, err := within(ctx, c.timeout, func(ctx context.Context) ([]*redis.Cmd, error) {
		replies := make([]*redis.Cmd, len(calls))
		// A server that does not know the script runs nothing, and is then sent the source.
		for _, command := range [][]any{{"evalsha", s.hash}, {"eval", s.source}} {
			pipe := c.client.Pipeline()
			for i, call := range calls {
				if replies[i] == nil || redis.HasErrorPrefix(replies[i].Err(), "NOSCRIPT") {
					replies[i] = redis.NewCmd(ctx, slices.Concat(command, []any{1, call.name}, call.args)...)
					replies[i].SetFirstKeyPos(3)
					_ = pipe.Process(ctx, sentOnce{replies[i]})
				}
			}
			_, _ = pipe.Exec(ctx) // each reply has its own error
		}
		return replies, ctx.Err()
	})
	if err != nil {
		replies = slices.Repeat([]*redis.Cmd{redis.NewCmdResult(nil, err)}, len(calls))
	}
	if ctx.Err() == nil && slices.ContainsFunc(replies, func(reply *redis.Cmd) bool { return reply.Err() != nil }) {
		c.failures.Add(1)
	}
	return replies
}

func (c *conn) unlink(ctx context.Context, names []string) error {
	for names := range slices.Chunk(names, maxPipeline) {
		replies, err := within(ctx, c.timeout, func(ctx context.Context) ([]redis.Cmder, error) {
			pipe := c.client.Pipeline()
			for _, name := range names {
				pipe.Unlink(ctx, name)
			}
			return pipe.Exec(ctx)
		})
		if err != nil {
			c.failures.Add(1)
			return fmt.Errorf("delete from Redis: %w", err)
		}
		for _, reply := range replies {
			c.deleted.Add(uint64(reply.(*redis.IntCmd).Val()))
		}
	}
	return nil
}

func (c *conn) masters(ctx context.Context) ([]*redis.Client, error) {
	if c.cluster == nil {
		return []*redis.Client{c.client.(*redis.Client)}, nil
	}
	return within(ctx, c.timeout, func(ctx context.Context) (masters []*redis.Client, err error) {
		var mu sync.Mutex
		err = c.cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			masters = append(masters, master)
			return nil
		})
		return masters, err
	})
}
