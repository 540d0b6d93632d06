package redisconn

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	errTimeout = errors.New("no answer from Redis in time")
	errOpen    = errors.New("skipped, because Redis is failing")
)

// trip is one round trip to one master.
type trip struct {
	master   string
	via      redis.UniversalClient
	calls    []Call
	run      func(context.Context) []*redis.Cmd
	optional bool // it is not sent while the breaker is open
	undo     func(key string) Call
}

// insist waits for a trip until the timeout, which go-redis by default would not keep
// to. Its pool bounds the calls that are left behind.
func (c *Conn) insist(ctx context.Context, timeout time.Duration, t trip) []*redis.Cmd {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	done := make(chan []*redis.Cmd, 1)
	go func() { done <- t.run(limited) }()
	var replies []*redis.Cmd
	select {
	case replies = <-done:
	case <-limited.Done():
		replies = failed(len(t.calls), context.Cause(limited))
	}
	if ctx.Err() == nil {
		c.note(ctx, t, FirstError(replies))
	}
	return replies
}

func (c *Conn) undo(ctx context.Context, t trip, replies []*redis.Cmd) {
	if t.undo == nil {
		return
	}
	var calls []Call
	for i, call := range t.calls {
		if replies[i].Err() == nil {
			calls = append(calls, t.undo(call.Key()))
		}
	}
	c.Do(ctx, c.config.Timeout, calls...)
}

// note counts a trip's error, and acts on what it says about Redis.
func (c *Conn) note(ctx context.Context, t trip, err error) {
	if err == nil {
		return
	}
	c.failures.Add(1)
	switch cluster, moved := c.cluster.Load(), refusedWith(err, "MOVED"); {
	case moved && cluster == nil:
		c.joinCluster()
	case isRefusal(err) && !moved:
		if c.refusals.allow() {
			c.config.Logger.Warn("hotkey: Redis refuses a command", "error", err)
		}
	case cluster != nil:
		c.reroute(ctx, cluster, t)
	}
}
