package redisconn

import (
	"context"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	failuresToOpen = 5
	// Probes delay no reader, and the origin bears every read until one succeeds.
	probeAfter = 250 * time.Millisecond
	logEvery   = time.Minute
)

// breaker spares reads the wait for one master while it fails.
type breaker struct {
	*gobreaker.TwoStepCircuitBreaker[struct{}]
	key       string // one that the master had, which tells when it has been replaced
	successor successor
	flights   flights
	answers   atomic.Uint64
}

func newBreaker(logger *slog.Logger, key string) *breaker {
	// gobreaker calls these functions under its lock.
	var lastFailure error
	var warnings throttle
	warned := false
	return &breaker{key: key, TwoStepCircuitBreaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     probeAfter,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToOpen },
		IsSuccessful: func(err error) bool {
			lastFailure = err
			return err == nil
		},
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if to == gobreaker.StateOpen && !warned && warnings.allow() {
				warned = true
				logger.Warn("hotkey: Redis is failing, so reads go past it", "error", lastFailure)
			} else if to == gobreaker.StateClosed && warned {
				warned = false
				logger.Info("hotkey: Redis is back")
			}
		},
	})}
}

func (b *breaker) closed() bool { return b.State() == gobreaker.StateClosed }

// verdict is nil if a master is of some use. A full one still serves what it has.
func verdict(replies []*redis.Cmd) (err error) {
	for _, reply := range replies {
		if err = reply.Err(); err == nil || isFull(err) {
			return nil
		}
	}
	return err
}

func (c *Conn) breaker(ctx context.Context, t trip) *breaker {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.breakers[t.master]
	if b == nil {
		c.forgetReplaced(ctx)
		logger := c.config.Logger
		if t.master != "" {
			logger = logger.With("master", t.master)
		}
		b = newBreaker(logger, t.calls[0].Key())
		c.breakers[t.master] = b
	}
	return b
}

// forgetReplaced drops the breakers of former masters, which no call would ever close.
func (c *Conn) forgetReplaced(ctx context.Context) {
	maps.DeleteFunc(c.breakers, func(master string, b *breaker) bool { return c.masterOf(ctx, b.key) != master })
}

// State returns the state of the breaker that is most open.
func (c *Conn) State() gobreaker.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetReplaced(context.Background())
	worst := gobreaker.StateClosed
	for _, b := range c.breakers {
		worst = max(worst, b.State())
	}
	return worst
}

// throttle keeps a message to one in logEvery.
type throttle struct{ last atomic.Pointer[time.Time] }

func (t *throttle) allow() bool {
	last, now := t.last.Load(), time.Now()
	return (last == nil || now.Sub(*last) >= logEvery) && t.last.CompareAndSwap(last, &now)
}
