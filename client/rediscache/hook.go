package rediscache

import (
	"cmp"
	"context"
	"net"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/auth"

	"github.com/hotkey/hotkey/client/internal/front"
	"github.com/hotkey/hotkey/client/internal/loads"
	"github.com/hotkey/hotkey/client/internal/redisarg"
	"github.com/hotkey/hotkey/internal/rediskeys"
)

// hook joins the client of one server to the engine. Hits come from its connections.
// Writes are announced above them, so that the wait is no part of a socket's timeout,
// and so that connections from before Attach are covered too.
type hook struct {
	front   *Front
	server  *front.Server
	chained atomic.Bool
	// dial repeats the client's latest dial.
	dial atomic.Pointer[func(context.Context) (net.Conn, error)]
}

func newHook(f *Front, options *redis.Options) *hook {
	h := &hook{front: f}
	h.server = f.engine.Server(front.ServerConfig{
		Addr: options.Addr, OnDemand: true, Login: loginOf(options),
		Dial:        func(ctx context.Context) (net.Conn, error) { return (*h.dial.Load())(ctx) },
		Credentials: func(ctx context.Context) (string, string, error) { return credentials(ctx, options) },
	})
	return h
}

func (h *hook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if err != nil || h.front.closed.Load() {
			return conn, err
		}
		h.dial.Store(new(func(ctx context.Context) (net.Conn, error) { return next(ctx, network, addr) }))
		return h.server.Wrap(conn), nil
	}
}

// loginOf returns nil if the client's user may change.
func loginOf(options *redis.Options) *front.Login {
	if options.StreamingCredentialsProvider != nil || options.CredentialsProviderContext != nil || options.CredentialsProvider != nil {
		return nil
	}
	login := &front.Login{DB: options.DB, RESP3: options.Protocol == 3}
	if options.Password != "" {
		login.User = cmp.Or(options.Username, "default")
	} else if options.Username != "" {
		return nil
	}
	return login
}

func (h *hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	process := h.front.counter.ProcessHook(func(ctx context.Context, cmd redis.Cmder) error {
		h.before(ctx, cmd)
		defer h.after(ctx, cmd)
		return next(ctx, cmd)
	})
	// The first chain is the client's own. Any later one is that of a Tx or a Conn, whose
	// connection has a state of its own, or has a further hook, which must see every command.
	if h.chained.Swap(true) {
		return process
	}
	return func(ctx context.Context, cmd redis.Cmder) error {
		if get, is := cmd.(*redis.StringCmd); is && len(get.Args()) == 2 && get.Args()[0] == "get" && ctx.Err() == nil && loads.NestingOf(ctx) == nil {
			if value, exists, hit := h.server.Get(redisarg.Text(get.Args()[1]), ctx.Value(h.front.counter) == nil); hit {
				if get.SetVal(value); !exists {
					return redis.Nil
				}
				return nil
			}
		}
		return process(ctx, cmd)
	}
}

func (h *hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return h.front.counter.ProcessPipelineHook(func(ctx context.Context, cmds []redis.Cmder) error {
		h.before(ctx, cmds...)
		defer h.after(ctx, cmds...)
		return next(ctx, cmds)
	})
}

// before sends a Cache's load to Redis. The cache keeps its value for long, so that must not be old to begin with.
func (h *hook) before(ctx context.Context, cmds ...redis.Cmder) {
	if loads.NestingOf(ctx) == nil {
		return
	}
	for _, cmd := range cmds {
		for _, key := range rediskeys.Read(cmd.Args(), redisarg.Text) {
			h.front.engine.Forget(redisarg.Text(key))
		}
	}
}

// after also follows a failure, because a write that timed out may have happened.
func (h *hook) after(ctx context.Context, cmds ...redis.Cmder) {
	if !h.front.closed.Load() {
		front.Announce(ctx, h.server, cmds, redis.Cmder.Args, redisarg.Text)
	}
}

// credentials returns the client's own, in go-redis's order of preference.
func credentials(ctx context.Context, options *redis.Options) (username, password string, err error) {
	switch {
	case options.StreamingCredentialsProvider != nil:
		current, unsubscribe, err := options.StreamingCredentialsProvider.Subscribe(&deaf{})
		if err != nil {
			return "", "", err
		}
		username, password = current.BasicAuth()
		return username, password, unsubscribe()
	case options.CredentialsProviderContext != nil:
		return options.CredentialsProviderContext(ctx)
	case options.CredentialsProvider != nil:
		username, password = options.CredentialsProvider()
		return username, password, nil
	}
	return options.Username, options.Password, nil
}

// deaf ignores new credentials. If a server ends the tracking connection for its old ones, the next asks again.
type deaf struct{ _ byte }

func (*deaf) OnNext(auth.Credentials) {}
func (*deaf) OnError(error)           {}
