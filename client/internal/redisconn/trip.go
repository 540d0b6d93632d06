package redisconn

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// callsPerPatience is how many calls in a batch earn it another Config.Patience.
const callsPerPatience = 250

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

// await stops waiting for run when ctx ends, which go-redis by default does not.
// Its pool bounds the calls that are left behind. late gets the replies that are not returned.
func await(ctx context.Context, t trip, run func() []*redis.Cmd, late func([]*redis.Cmd)) []*redis.Cmd {
	done := make(chan []*redis.Cmd)
	go func() {
		replies := run()
		select {
		case done <- replies:
		case <-ctx.Done():
			late(replies)
		}
	}()
	select {
	case replies := <-done:
		return replies
	case <-ctx.Done():
		return failed(len(t.calls), context.Cause(ctx))
	}
}

// insist waits for a trip until the timeout.
func (c *Conn) insist(ctx context.Context, timeout time.Duration, t trip) []*redis.Cmd {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	replies := await(limited, t, func() []*redis.Cmd { return t.run(limited) }, func([]*redis.Cmd) {})
	if ctx.Err() == nil {
		c.note(ctx, t, FirstError(replies))
	}
	return replies
}

// attempt waits briefly for a trip, and not at all if the master's breaker is open,
// so no caller pays for a probe.
//
// The trip goes on without its caller. Otherwise callers with short deadlines would
// all give up on a frozen master before its breaker had heard of one failure.
func (c *Conn) attempt(ctx context.Context, t trip) []*redis.Cmd {
	b := c.breaker(ctx, t)
	closed := b.closed()
	report, err := b.Allow()
	if err != nil {
		if t.optional {
			return failed(len(t.calls), errOpen)
		}
		report = func(error) {}
	}
	detached := context.WithoutCancel(ctx)
	late := func(replies []*redis.Cmd) { c.undo(detached, t, replies) }
	judged := func() []*redis.Cmd {
		patience := c.config.Patience()
		patience += patience / callsPerPatience * time.Duration(len(t.calls))
		bounded, cancel := context.WithTimeoutCause(detached, c.config.Timeout, errTimeout)
		defer cancel()
		replies := await(b.untilSilent(bounded, patience), t, func() []*redis.Cmd {
			limited, cancel := context.WithTimeout(detached, c.config.Timeout)
			defer cancel()
			replies := t.run(limited)
			if verdict(replies) == nil {
				b.answers.Add(1)
			}
			return replies
		}, late)
		c.note(detached, t, FirstError(replies))
		report(verdict(replies))
		return replies
	}
	if !closed {
		go func() { late(judged()) }()
		return failed(len(t.calls), errOpen)
	}
	return await(ctx, t, judged, late)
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
