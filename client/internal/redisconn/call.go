package redisconn

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Call is one command or one run of a script, on keys of one slot.
type Call struct {
	command string
	script  *Script
	keys    []string
	args    []any
	// Shortcut, unless it is nil, is tried before the script.
	Shortcut Shortcut
}

// Shortcut does a script's work in the usual case with plain commands, which cost Redis far less.
type Shortcut interface {
	Queue(ctx context.Context, pipe redis.Pipeliner)
	// Reply returns what the script would have, or nil if that must run after all.
	Reply() *redis.Cmd
}

// Command returns a call of a command that takes just a key.
func Command(name, key string) Call { return Call{command: name, keys: []string{key}} }

// Key returns the call's first key.
func (c Call) Key() string { return c.keys[0] }

// Script is a Lua script.
type Script struct {
	source, hash string
	once         bool
}

// NewScript returns a script that go-redis may send again after a broken connection.
func NewScript(source string) *Script {
	return &Script{source: source, hash: redis.NewScript(source).Hash()}
}

// NewScriptOnce returns a script of which no call runs twice.
func NewScriptOnce(source string) *Script {
	s := NewScript(source)
	s.once = true
	return s
}

// Call returns a run of the script.
func (s *Script) Call(keys []string, args ...any) Call {
	return Call{script: s, keys: keys, args: args}
}

// sentOnce is a command that go-redis does not send again after a broken connection.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// QueueOnce queues a command that does not run twice.
func QueueOnce(ctx context.Context, pipe redis.Pipeliner, args ...any) *redis.Cmd {
	cmd := redis.NewCmd(ctx, args...)
	_ = pipe.Process(ctx, sentOnce{cmd})
	return cmd
}

func (c Call) queue(ctx context.Context, pipe redis.Pipeliner, withSource bool) *redis.Cmd {
	if c.script == nil {
		return pipe.Do(ctx, c.command, c.Key())
	}
	args := append(make([]any, 0, 3+len(c.keys)+len(c.args)), "evalsha", c.script.hash, len(c.keys))
	if withSource {
		args[0], args[1] = "eval", c.script.source
	}
	for _, key := range c.keys {
		args = append(args, key)
	}
	cmd := redis.NewCmd(ctx, append(args, c.args...)...)
	cmd.SetFirstKeyPos(3)
	if c.script.once {
		_ = pipe.Process(ctx, sentOnce{cmd})
	} else {
		_ = pipe.Process(ctx, cmd)
	}
	return cmd
}

// pipeline sends the calls: first their shortcuts, then the scripts that are still needed,
// and last the source of any that the server did not know, and so has not run.
func pipeline(ctx context.Context, rdb redis.UniversalClient, calls []Call) []*redis.Cmd {
	replies := make([]*redis.Cmd, len(calls))
	for first := true; ; first = false {
		var pipe redis.Pipeliner
		for i, call := range calls {
			unknown := replies[i] != nil && replies[i].Name() == "evalsha" && redis.HasErrorPrefix(replies[i].Err(), "NOSCRIPT")
			if replies[i] != nil && !unknown {
				continue
			}
			if pipe == nil {
				pipe = rdb.Pipeline()
			}
			if first && call.Shortcut != nil {
				call.Shortcut.Queue(ctx, pipe)
			} else {
				replies[i] = call.queue(ctx, pipe, unknown)
			}
		}
		if pipe == nil {
			break
		}
		// Each command has its own error, unless a hook kept the pipeline from being sent.
		if sent, err := pipe.Exec(ctx); err != nil && !slices.ContainsFunc(sent, func(cmd redis.Cmder) bool { return cmd.Err() != nil }) {
			return failed(len(calls), err)
		}
		for i, call := range calls {
			if replies[i] == nil {
				replies[i] = call.Shortcut.Reply()
			}
		}
	}
	for _, reply := range replies {
		if err := reply.Err(); err != nil {
			reply.SetErr(withoutKeys(reply.Name(), err))
		}
	}
	return replies
}

func failed(calls int, err error) []*redis.Cmd {
	return slices.Repeat([]*redis.Cmd{redis.NewCmdResult(nil, err)}, calls)
}

// FirstError returns the first error among some replies.
func FirstError(replies []*redis.Cmd) error {
	for _, reply := range replies {
		if err := reply.Err(); err != nil {
			return err
		}
	}
	return nil
}
