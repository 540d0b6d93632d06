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

// pipeline sends the calls. A server that does not know a script runs nothing, and
// is then sent the source.
func pipeline(ctx context.Context, rdb redis.UniversalClient, calls []Call) []*redis.Cmd {
	replies := make([]*redis.Cmd, len(calls))
	for _, withSource := range []bool{false, true} {
		pipe := rdb.Pipeline()
		for i, call := range calls {
			if !withSource || redis.HasErrorPrefix(replies[i].Err(), "NOSCRIPT") {
				replies[i] = call.queue(ctx, pipe, withSource)
			}
		}
		// Each reply has its own error, unless a hook kept the pipeline from being sent.
		if _, err := pipe.Exec(ctx); err != nil && FirstError(replies) == nil {
			return failed(len(calls), err)
		}
	}
	for _, reply := range replies {
		reply.SetErr(withoutKeys(reply.Name(), reply.Err()))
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
