package follow

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client"
)

// keysAtOnce is few enough for another client to delete from its Redis within one attempt.
const keysAtOnce = 1000

// Cluster is a follower's way to an app's caches. What is not confirmed is left
// to the SDK, which retries it for as long as it takes, in bounded memory.
type Cluster struct {
	client         *client.Client
	logger         *slog.Logger
	keys, prefixes atomic.Int64 // sent so far

	mu sync.Mutex
	// No change that the SDK retries is older. It is zero for none.
	unconfirmedSince time.Time
}

// NewCluster takes a client that has no caches. The caller closes it.
func NewCluster(c *client.Client, maps []*Map, logger *slog.Logger) (*Cluster, error) {
	var heads []string
	for _, m := range maps {
		within := func(other *Map) bool { return other.head != m.head && strings.HasPrefix(m.head, other.head) }
		if !slices.Contains(heads, m.head) && !slices.ContainsFunc(maps, within) {
			heads = append(heads, m.head)
		}
	}
	// When the SDK owes more keys than it can remember, it owes their cache's prefix instead.
	// Without these caches, which nobody reads, that would be all keys of the app.
	for _, head := range heads {
		_, err := client.NewCache(c, client.CacheConfig[struct{}]{
			Prefix: head, FillOnRead: true,
			Load: func(context.Context, string) (struct{}, error) { return struct{}{}, client.ErrNotFound },
		})
		if err != nil {
			return nil, err
		}
	}
	return &Cluster{client: c, logger: logger}, nil
}

func (c *Cluster) invalidate(ctx context.Context, b Batch, since time.Time) {
	var err error
	for keys := b.Keys; len(keys) > 0; {
		n := len(keys)
		if err == nil { // after a failure the rest go at once, so that a tier that hangs costs few timeouts
			n = min(n, keysAtOnce)
		}
		err, keys = cmp.Or(c.client.Invalidate(ctx, keys[:n]...), err), keys[n:]
	}
	if len(b.WithRows) > 0 {
		err = cmp.Or(c.client.InvalidateImported(ctx, b.WithRows...), err)
	}
	if len(b.Prefixes) > 0 {
		err = cmp.Or(c.client.InvalidatePrefix(ctx, b.Prefixes...), err)
	}
	c.keys.Add(int64(len(b.Keys)))
	c.prefixes.Add(int64(len(b.Prefixes) + len(b.WithRows)))
	if err == nil || ctx.Err() != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unconfirmedSince.IsZero() {
		c.logger.Warn("an invalidation is not confirmed, and will be retried", "error", err)
	}
	c.unconfirmedSince = earliest(c.unconfirmedSince, since)
}

func (c *Cluster) oldest() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.unconfirmedSince.IsZero() && c.client.Stats().Unconfirmed == 0 {
		c.unconfirmedSince = time.Time{}
		c.logger.Info("all invalidations are confirmed")
	}
	return c.unconfirmedSince
}
