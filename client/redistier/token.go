package redistier

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/redisconn"
	"github.com/hotkey/hotkey/internal/clock"
)

// newToken returns a token for one attempt. If an attempt were sent twice, the
// slower of the two could put the token back after a delete had voided it.
func newToken() string { return tokenMark + rand.Text() }

// hold is a token that this process has in Redis, for the request at an index.
type hold struct {
	index       int
	name, token string
	refresh     bool // the token is before an entry, and lives as long as that does
}

func swap(name, token, stored string, ttl time.Duration) redisconn.Call {
	return swapScript.Call([]string{name}, token, stored, ttl.Milliseconds())
}

func giveUp(token string) func(name string) redisconn.Call {
	return func(name string) redisconn.Call { return swap(name, token, "", 0) }
}

// dueWithin is the lead with some slack, since a client's clock says a little early that it has come.
func (t *Tier[V]) dueWithin(result client.Result[V]) time.Duration { return t.lead(result) / 8 * 9 }

// reserve returns holds on those of the entries that nobody else is refreshing.
func (t *Tier[V]) reserve(ctx context.Context, due []lookup, results []client.Result[V]) (held []hold) {
	if len(due) == 0 {
		return nil
	}
	token := refreshMark + rand.Text() + ":"
	calls := make([]redisconn.Call, len(due))
	for i, look := range due {
		calls[i] = reserveScript.Call([]string{look.name}, token, t.dueWithin(results[look.index]).Milliseconds())
	}
	for i, reply := range t.redis.Read(ctx, giveUp(token), calls...) {
		if reserved, _ := reply.Bool(); reserved {
			held = append(held, hold{index: due[i].index, name: due[i].name, token: token, refresh: true})
		}
	}
	return held
}

// keep renews tokens until it is told to stop. If ctx ends first it gives them up,
// so that others need not wait for a loader that is slow to notice.
func (t *Tier[V]) keep(ctx context.Context, held []hold) (stop func()) {
	stopWatching := context.AfterFunc(ctx, func() { t.settle(ctx, held, nil) })
	renewing, stopRenewing := context.WithCancel(ctx)
	go func() {
		for clock.Sleep(renewing, t.config.TokenTTL/4) {
			var calls []redisconn.Call
			for _, h := range held {
				if !h.refresh {
					calls = append(calls, swap(h.name, h.token, h.token, t.config.TokenTTL))
				}
			}
			t.redis.Try(renewing, calls...)
		}
	}()
	return func() {
		stopWatching()
		stopRenewing()
	}
}

// settle puts results in the place of tokens. Where there is none to store, it gives
// the token up. If it fails, the token expires.
func (t *Tier[V]) settle(ctx context.Context, held []hold, results []client.Result[V]) {
	calls := make([]redisconn.Call, len(held))
	for i, h := range held {
		calls[i] = giveUp(h.token)(h.name)
		if results == nil {
			continue
		}
		result := results[h.index]
		stored, now := t.encode(result), time.Now()
		if ttl := result.Expires.Sub(now); stored != "" && ttl >= time.Millisecond {
			if h.refresh && result.Refresh.IsZero() {
				stored = finalMark + stored
			}
			calls[i] = swap(h.name, h.token, stored, ttl)
		}
	}
	t.redis.Try(ctx, calls...)
}
