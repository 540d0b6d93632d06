package redistier

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
)

// claimScript returns an entry or another's token, with its life. If there is
// neither, or only the garbage in ARGV[3], it sets the token in ARGV[1].
// Renaming a key to itself changes nothing, but a replica refuses it.
var claimScript = newScript(`
local stored, ttl = redis.pcall('GET', KEYS[1]), redis.call('PTTL', KEYS[1])
if type(stored) == 'string' and ttl >= 0 and stored ~= ARGV[3] then
	redis.call('RENAMENX', KEYS[1], KEYS[1])
	return {stored, ttl}
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return {ARGV[1], 0}`)

// swapScript replaces the token in ARGV[1], if it is still there, with ARGV[2]
// for ARGV[3] ms, or with nothing.
var swapScript = newScript(`
if redis.pcall('GET', KEYS[1]) ~= ARGV[1] then return 0 end
if ARGV[2] == '' then return redis.call('DEL', KEYS[1]) end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`)

// newToken returns a token for one attempt. If an attempt were sent twice, the
// slower of the two could put the token back after a delete had voided it.
func newToken() string { return tokenMark + rand.Text() }

// finding is what a claim found under one name.
type finding struct {
	stored string
	ttl    time.Duration
	err    error
}

func (t *Tier[V]) claim(ctx context.Context, lookups []lookup, token string) []finding {
	report, err := t.breaker.Allow()
	if err != nil {
		return slices.Repeat([]finding{{err: err}}, len(lookups))
	}
	calls := make([]call, len(lookups))
	for i, look := range lookups {
		calls[i] = call{look.name, []any{token, t.config.TokenTTL.Milliseconds(), look.garbage}}
	}
	findings := make([]finding, len(lookups))
	var failure error
	answered := false
	for i, cmd := range t.redis.eval(ctx, claimScript, calls) {
		reply, err := cmd.Slice()
		if err != nil {
			findings[i].err, failure = err, err
			continue
		}
		findings[i], answered = finding{stored: reply[0].(string), ttl: time.Duration(reply[1].(int64)) * time.Millisecond}, true
	}
	if answered {
		failure = nil
	}
	report(failure)
	return findings
}

// keep renews a token until it is told to stop.
func (t *Tier[V]) keep(ctx context.Context, held []lookup, token string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for clock.Sleep(ctx, t.config.TokenTTL/4) {
			calls := make([]call, len(held))
			for i, look := range held {
				calls[i] = call{look.name, []any{token, token, t.config.TokenTTL.Milliseconds()}}
			}
			t.redis.eval(ctx, swapScript, calls)
		}
	}()
	return stop
}

// fill is what takes a token's place. An empty one just gives the token up.
type fill struct {
	name, stored string
	expires      time.Time
}

// settle runs even if the load ran out of time, as others are waiting. If it
// fails, the token expires.
func (t *Tier[V]) settle(ctx context.Context, fills []fill, token string) {
	calls := make([]call, len(fills))
	for i, f := range fills {
		ttl := time.Until(f.expires).Milliseconds()
		if ttl <= 0 {
			f.stored = ""
		}
		calls[i] = call{f.name, []any{token, f.stored, ttl}}
	}
	t.redis.eval(context.WithoutCancel(ctx), swapScript, calls)
}
