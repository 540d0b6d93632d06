package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/leak"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	app = "shop"
	// patience is far more than anything needs, so that a busy machine fails no test.
	patience = 45 * time.Second
)

func TestMain(m *testing.M) { leak.VerifyTestMain(m) }

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*time.Millisecond, what)
}

func newClient(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	config.App, config.Logger = app, slog.New(slog.DiscardHandler)
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// connect returns a client that is ready.
func connect(t *testing.T, nodes ...string) *client.Client {
	t.Helper()
	c := newClient(t, client.Config{Nodes: nodes})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, c.WaitReady(ctx))
	return c
}

func standalone(t *testing.T, rules ...client.Rule) *client.Client {
	t.Helper()
	return newClient(t, client.Config{Standalone: true, Rules: rules})
}

func observe(c *client.Client, key string, times int) {
	for range times {
		c.Observe(key)
	}
}

// database holds version numbers that counts its reads.
type database struct {
	mu       sync.Mutex
	versions map[string]int
	loads    map[string]int
	// during runs in each load, after the row has been read.
	during func(key string)
}

func newOrigin() *database { return &database{versions: map[string]int{}, loads: map[string]int{}} }

func (o *database) load(_ context.Context, key string) (int, error) {
	o.mu.Lock()
	version, during := o.versions[key], o.during
	o.loads[key]++
	o.mu.Unlock()
	if during != nil {
		during(key)
	}
	if version < 0 {
		return 0, client.ErrNotFound
	}
	return version, nil
}

func (o *database) write(key string, version int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.versions[key] = version
}

func (o *database) loadsOf(key string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.loads[key]
}

// holdNextLoad makes the next load wait, with the row that it read, for release.
func (o *database) holdNextLoad() (release func()) {
	gate := make(chan struct{})
	o.mu.Lock()
	defer o.mu.Unlock()
	var once sync.Once
	o.during = func(string) {
		first := false
		if once.Do(func() { first = true }); first {
			<-gate
		}
	}
	return func() { close(gate) }
}

func newCache(t *testing.T, c *client.Client, config client.CacheConfig[int]) (*client.Cache[int], *database) {
	t.Helper()
	o := newOrigin()
	if config.Load == nil && config.LoadMany == nil {
		config.Load = o.load
	}
	cache, err := client.NewCache(c, config)
	require.NoError(t, err)
	return cache, o
}

func get(t *testing.T, cache *client.Cache[int], key string) int {
	t.Helper()
	version, err := cache.Get(t.Context(), key)
	require.NoError(t, err)
	return version
}

// service is one instance of a user's service.
type service struct {
	*client.Client
	cache  *client.Cache[int]
	origin *database
}

func newService(t *testing.T, nodes ...string) service {
	t.Helper()
	c := connect(t, nodes...)
	cache, o := newCache(t, c, client.CacheConfig[int]{TTL: time.Hour})
	return service{c, cache, o}
}

func newServices(t *testing.T, cluster *nodetest.Cluster, count int) (services []service) {
	t.Helper()
	for range count {
		services = append(services, newService(t, cluster.Addrs()...))
	}
	return services
}

// waitCached waits until the cache serves that many keys. A value counts as cached while
// its hold is on its way, when a read may load it again and no writer waits for its drop.
func (s service) waitCached(t *testing.T, keys int) {
	t.Helper()
	eventually(t, "the cache is filled", func() bool { return s.cache.Stats().Cached == keys })
	_ = s.Flush(t.Context()) // it fails only for a lost link, on which no hold waits
}

func explain(t *testing.T, api pb.HotKeyServiceClient, key string) *pb.ExplainResponse {
	t.Helper()
	response, err := api.Explain(t.Context(), &pb.ExplainRequest{App: app, KeyBytes: []byte(key)})
	require.NoError(t, err)
	return response
}

// keyOwnedBy returns the nth key that a node owns.
func keyOwnedBy(t *testing.T, api pb.HotKeyServiceClient, node, nth int) string {
	t.Helper()
	for i := 0; ; i++ {
		key := fmt.Sprint("product:", i)
		if explain(t, api, key).GetKey().GetOwner() == fmt.Sprint("node-", node) {
			if nth--; nth < 0 {
				return key
			}
		}
	}
}
