package redistier

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client/internal/redisconn"
)

// finding is what a claim found under one name.
type finding struct {
	stored string
	ttl    time.Duration
	err    error
}

// claim finds what is under each name, and leaves the token where there is nothing.
func (t *Tier[V]) claim(ctx context.Context, lookups []lookup, token string) []finding {
	calls, plain := make([]redisconn.Call, len(lookups)), make([]plainClaim, len(lookups))
	for i, look := range lookups {
		calls[i] = claimScript.Call([]string{look.name}, token, t.config.TokenTTL.Milliseconds(), look.garbage)
		if look.garbage == "" && !t.scriptsOnly.Load() {
			plain[i] = plainClaim{name: look.name, token: token, tokenTTL: t.config.TokenTTL, unsupported: &t.scriptsOnly}
			calls[i].Shortcut = &plain[i]
		}
	}
	findings := make([]finding, len(lookups))
	for i, cmd := range t.redis.Read(ctx, giveUp(token), calls...) {
		if reply, err := cmd.Slice(); err != nil {
			findings[i].err = err
		} else {
			findings[i] = finding{stored: reply[0].(string), ttl: time.Duration(reply[1].(int64)) * time.Millisecond}
		}
	}
	return findings
}

// plainClaim is claimScript for a name that holds nothing, a token or an entry with
// some time to live. One SET gets what is there or leaves the token, and a replica refuses it.
//
// Other clients' commands can come between its two. So the life is read first, and
// believed only if it is too long to have been that of a token.
type plainClaim struct {
	name, token string
	tokenTTL    time.Duration
	unsupported *atomic.Bool

	ttl *redis.DurationCmd
	set *redis.Cmd
}

// Queue sends a SET that fronts know by its form: see rediskeys.IsTierRead.
func (c *plainClaim) Queue(ctx context.Context, pipe redis.Pipeliner) {
	c.ttl = pipe.PTTL(ctx, c.name)
	c.set = redisconn.QueueOnce(ctx, pipe, "set", c.name, c.token, "nx", "get", "px", c.tokenTTL.Milliseconds())
}

func (c *plainClaim) Reply() *redis.Cmd {
	stored, err := c.set.Text()
	switch ttl := c.ttl.Val(); {
	case stored != "" && (ttl > c.tokenTTL || ttl > 0 && strings.HasPrefix(stored, tokenMark)):
		return redis.NewCmdResult([]any{c.set.Val(), ttl.Milliseconds()}, nil)
	case err == nil:
		return nil
	case errors.Is(err, redis.Nil):
		return redis.NewCmdResult([]any{c.token, int64(0)}, nil)
	case redis.HasErrorPrefix(err, "WRONGTYPE"), redis.HasErrorPrefix(err, "OOM"):
		return nil
	case redis.HasErrorPrefix(err, "syntax error"): // before Redis 7, NX and GET do not go together
		c.unsupported.Store(true)
		return nil
	}
	return c.set // It may yet run, even if a proxy has answered with an error. And a token is never sent twice.
}
