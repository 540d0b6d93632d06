package redistier_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
)

// patience is far more than anything needs, so that a busy machine fails no test.
const patience = 45 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*time.Millisecond, what)
}

// origin is a database of version numbers. A negative one is a missing row.
type origin struct {
	mu            sync.Mutex
	versions      map[string]int64
	loads         int
	running, peak int
	during        func() // runs in each load, after the row has been read
	err           error
}

func newOrigin() *origin { return &origin{versions: map[string]int64{}} }

func (o *origin) with(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

func (o *origin) load(_ context.Context, key string) (version int64, err error) {
	var during func()
	o.with(func() {
		o.loads++
		o.running++
		version, err, during, o.peak = o.versions[key], o.err, o.during, max(o.peak, o.running)
	})
	defer o.with(func() { o.running-- })
	if during != nil {
		during()
	}
	if version < 0 {
		return 0, client.ErrNotFound
	}
	return version, err
}

func (o *origin) set(key string, version int64) { o.with(func() { o.versions[key] = version }) }

func (o *origin) raise(key string) (version int64) {
	o.with(func() { o.versions[key]++; version = o.versions[key] })
	return version
}

func (o *origin) loaded() (loads int) {
	o.with(func() { loads = o.loads })
	return loads
}

// slow makes each load take a while, as a real database's do.
func (o *origin) slow(latency time.Duration) *origin {
	o.during = func() { time.Sleep(latency) }
	return o
}

// gate holds the first caller of pass until it is opened.
type gate struct {
	first           sync.Mutex
	reached, opened chan struct{}
	open            func()
}

func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass() {
	if g.first.TryLock() {
		close(g.reached)
		<-g.opened
	}
}

func (o *origin) holdNextLoad(t *testing.T) *gate {
	g := newGate(t)
	o.with(func() { o.during = g.pass })
	return g
}

// setup is how an instance differs from the usual one.
type setup struct {
	tier  redistier.Config
	cache client.CacheConfig[int64]
	nodes []string           // none: standalone
	front client.Tier[int64] // listed before Redis
	hot   bool               // standalone, and a key's first read makes it hot
}

// instance is one process of a user's service.
type instance struct {
	*client.Cache[int64]
	t      *testing.T
	client *client.Client
	tier   *redistier.Tier[int64]
}

func start(t *testing.T, rdb redis.UniversalClient, o *origin, s setup) instance {
	t.Helper()
	config := client.Config{App: "shop", Nodes: s.nodes, Standalone: s.nodes == nil, Logger: quiet}
	if s.hot {
		config.Rules = []client.Rule{{Threshold: 1}}
	} else if config.Standalone {
		config.Rules = []client.Rule{{Threshold: 1 << 30}}
	}
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.WaitReady(t.Context()))

	s.tier.Namespace, s.tier.Logger = "shop", quiet
	for _, d := range []*time.Duration{&s.tier.Timeout, &s.tier.TokenTTL, &s.tier.MaxWait, &s.tier.NotFoundTTL} {
		if *d == 0 {
			*d = patience
		}
	}
	tier, err := redistier.New[int64](rdb, s.tier)
	require.NoError(t, err)
	s.cache.Load, s.cache.LoadTimeout, s.cache.Tiers = o.load, 2*patience, []client.Tier[int64]{tier}
	if s.front != nil {
		s.cache.Tiers = []client.Tier[int64]{s.front, tier}
	}
	cache, err := client.NewCache(c, s.cache)
	require.NoError(t, err)
	return instance{cache, t, c, tier}
}

func (i instance) get(key string) int64 {
	i.t.Helper()
	version, err := i.Get(i.t.Context(), key)
	require.NoError(i.t, err)
	return version
}

// getLater starts a read, and returns a function that waits for it.
func (i instance) getLater(key string) func() (int64, error) {
	get := sync.OnceValues(func() (int64, error) { return i.Get(i.t.Context(), key) })
	go get() //nolint:errcheck // the caller gets the same result
	return get
}

func (i instance) heat(key string) {
	i.t.Helper()
	eventually(i.t, "the key is cached locally", func() bool {
		_, _ = i.Get(i.t.Context(), key)
		return i.Stats().Cached > 0
	})
}

func splitAll(client.Request) bool { return true }

func keys(count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprint("product:", i)
	}
	return keys
}

// beforePipeline is a go-redis hook that sees each pipeline's first command, and may fail the pipeline.
type beforePipeline func(redis.Cmder) error

func (beforePipeline) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (beforePipeline) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (h beforePipeline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := h(cmds[0]); err != nil {
			return err
		}
		return next(ctx, cmds)
	}
}
