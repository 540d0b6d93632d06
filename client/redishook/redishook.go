// Package redishook counts the keys that a service reads and writes through go-redis,
// so that it sees its hot keys with no other change:
//
//	rdb.AddHook(redishook.New(c))
package redishook

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/redisarg"
	"github.com/hotkey/hotkey/internal/rediskeys"
)

// New returns a hook that counts the reads and writes of each key, and the sizes
// of their values. It alters no command and no reply. A key that a Cache is loading has
// been counted there, so the hook leaves it out if the loader passes its context on.
//
// go-redis hides what runs inside Watch from the hooks of a ClusterClient or a
// Ring. To count that too, add the hook to their nodes as well, with OnNewNode.
// A command that passes it twice is still counted once.
func New(c *client.Client) redis.Hook { return hook{c} }

// hook is also the context key that marks a command as counted for its client.
type hook struct{ client *client.Client }

func (h hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !h.count(ctx, cmd) {
			return next(ctx, cmd)
		}
		defer h.measure(ctx, cmd)
		return next(context.WithValue(ctx, h, true), cmd)
	}
}

func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if slices.ContainsFunc(cmds, isTierRead) || !h.count(ctx, cmds...) {
			return next(ctx, cmds)
		}
		defer h.measure(ctx, cmds...)
		return next(context.WithValue(ctx, h, true), cmds)
	}
}

// isTierRead gives away the pipeline of a Redis tier, whose Cache has counted the reads.
func isTierRead(cmd redis.Cmder) bool { return rediskeys.IsTierRead(cmd.Args(), redisarg.Text) }

// count comes before the commands run, so that a Redis which is overloaded hides none.
func (h hook) count(ctx context.Context, cmds ...redis.Cmder) (counted bool) {
	if ctx.Value(h) != nil {
		return false
	}
	loader := loads.NestingOf(ctx)
	for _, cmd := range cmds {
		for _, key := range rediskeys.Read(cmd.Args(), redisarg.Text) {
			if key := redisarg.Text(key); key != "" && !loader.Loads(key) {
				h.client.Observe(key)
				counted = true
			}
		}
		for nth, key := range rediskeys.Written(cmd.Args(), redisarg.Text) {
			h.client.ObserveWrite(redisarg.Text(key), writtenSize(cmd, nth))
			counted = true
		}
	}
	return counted
}

func (h hook) measure(ctx context.Context, cmds ...redis.Cmder) {
	loader := loads.NestingOf(ctx)
	for _, cmd := range cmds {
		keys := rediskeys.Read(cmd.Args(), redisarg.Text)
		for nth, key := range keys {
			key := redisarg.Text(key)
			if size := readSize(cmd, nth, len(keys)); size > 0 && !loader.Loads(key) {
				h.client.ObserveSize(key, size)
			}
		}
	}
}
