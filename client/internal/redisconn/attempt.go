package redisconn

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// callsPerPatience is how many calls in a batch earn it another Config.Patience.
	callsPerPatience = 250
	// Silence is counted in steps, so that a pause of this process uses up only one.
	silentSteps = 4
)

// attempt waits briefly for a trip, and not at all if the master's breaker is open,
// so no caller pays for a probe.
//
// The trip goes on without its caller. Otherwise callers with short deadlines would
// all give up on a frozen master before its breaker had heard of one failure.
func (c *Conn) attempt(ctx context.Context, t trip) []*redis.Cmd {
	b := c.breaker(ctx, t)
	report, err := b.Allow()
	closed := b.closed() // asked second, so that a probe never joins a flight and goes unreported
	if err != nil {
		if t.optional {
			return failed(len(t.calls), errOpen)
		}
		report = func(error) {}
	}
	w := c.watch(context.WithoutCancel(ctx), t, b, report)
	if f := b.flights.join(w, closed && t.optional && t.via != nil); f != nil {
		c.workers.Go(f)
	} else {
		w.report = func(error) {} // one broken connection is one failure
	}
	cause := errOpen
	if closed {
		if replies := w.await(ctx.Done()); replies != nil {
			return replies
		}
		cause = context.Cause(ctx)
	}
	go func() { c.undo(w.ctx, t, w.await(nil)) }()
	return failed(len(t.calls), cause)
}

// watched is a trip that is given up at the timeout, or once its master has answered
// nobody for a while. A call that is only queued behind a burst of others must not
// be given up, or the origin would get the burst.
type watched struct {
	conn    *Conn
	ctx     context.Context // does not end
	trip    trip
	breaker *breaker
	report  func(error)
	done    chan []*redis.Cmd

	deadline time.Time
	step     time.Duration
	timer    *time.Timer
	heard    uint64 // the master's answers at the last step
	silent   int    // steps
}

func (c *Conn) watch(ctx context.Context, t trip, b *breaker, report func(error)) *watched {
	patience := c.config.Patience()
	patience += patience / callsPerPatience * time.Duration(len(t.calls))
	w := &watched{
		conn: c, ctx: ctx, trip: t, breaker: b, report: report, done: make(chan []*redis.Cmd, 1),
		deadline: time.Now().Add(c.config.Timeout), step: patience / silentSteps, heard: b.answers.Load(),
	}
	w.timer = time.NewTimer(min(w.step, c.config.Timeout))
	return w
}

// await returns the outcome of the trip. If leave is closed first it returns nil, and must be called again.
func (w *watched) await(leave <-chan struct{}) []*redis.Cmd {
	for {
		select {
		case <-leave:
			return nil
		case replies := <-w.done:
			w.timer.Stop()
			return w.judge(replies)
		case <-w.timer.C:
			if !w.stepOn() {
				go func() { w.conn.undo(w.ctx, w.trip, <-w.done) }()
				return w.judge(failed(len(w.trip.calls), errTimeout))
			}
		}
	}
}

// stepOn reports whether to wait for another step.
func (w *watched) stepOn() bool {
	if answers := w.breaker.answers.Load(); answers == w.heard {
		w.silent++
	} else {
		w.silent, w.heard = 0, answers
	}
	left := time.Until(w.deadline)
	if left <= 0 || w.silent == silentSteps {
		return false
	}
	w.timer.Reset(min(w.step, left))
	return true
}

func (w *watched) judge(replies []*redis.Cmd) []*redis.Cmd {
	w.conn.note(w.ctx, w.trip, FirstError(replies))
	w.report(verdict(replies))
	return replies
}
