// Package redishook counts the keys that a service reads through go-redis, so
// that it sees its hot keys with no other change:
//
//	rdb.AddHook(redishook.New(c))
package redishook

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/rediskeys"
)

// New returns a hook that passes each key of each read command to c.Observe. It
// alters no command and no reply.
//
// go-redis hides what runs inside Watch from the hooks of a ClusterClient or a
// Ring. To count that too, add the hook to their nodes as well, with OnNewNode.
// A command that passes it twice is still counted once.
func New(c *client.Client) redis.Hook { return hook{c} }

// hook is also the context key that marks a command as counted for its client.
type hook struct{ client *client.Client }

func (h hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return next(h.count(ctx, cmd), cmd) }
}

func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error { return next(h.count(ctx, cmds...), cmds) }
}

func (h hook) count(ctx context.Context, cmds ...redis.Cmder) context.Context {
	if ctx.Value(h) != nil {
		return ctx
	}
	counted := false
	for _, cmd := range cmds {
		for _, key := range rediskeys.Read(cmd.Args(), text) {
			if key := text(key); key != "" {
				h.client.Observe(key)
				counted = true
			}
		}
	}
	if !counted {
		return ctx
	}
	return context.WithValue(ctx, h, true)
}
