package e2e

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestPinningAndInvalidating(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 1)
	c := s.client("web")
	tier, err := redistier.New[int64](redistest.Start(t).Client(), redistier.Config{Namespace: "shop", Timeout: patience})
	require.NoError(t, err)
	var price atomic.Int64
	cache, err := client.NewCache(c, client.CacheConfig[int64]{
		TTL: time.Hour, Tiers: []client.Tier[int64]{tier},
		Load: func(context.Context, string) (int64, error) { return price.Load(), nil },
	})
	require.NoError(t, err)

	p.open(s.url + rulesPage)
	p.await("#pins", "No pins")
	p.fill("#pin [name=key]", "product:7")
	p.click("#pin button")
	p.await("#pins", "product:7until .*\\d")
	require.Eventually(t, func() bool { return cache.Stats().Cached == 1 }, patience, 10*time.Millisecond)

	price.Store(99)
	p.fill("#invalidate [name=target]", "product:7")
	p.click("#invalidate button")
	p.await("#invalidate-outcome", "Invalidated")
	p.look("pins")
	got, err := cache.Get(t.Context(), "product:7")
	require.NoError(t, err)
	require.EqualValues(t, 99, got)

	p.click("#pins button.quiet")
	p.await("#pins", "No pins")

	p.open(s.url + "?#app=shpo&page=rules")
	p.fill("#invalidate [name=target]", "product:7")
	p.click("#invalidate button")
	p.await("#invalidate-outcome", "App shpo has never had .* knows shop")
}

func TestInvalidatingSaysWhatWasTakenLiterally(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	s.pin(&pb.PinRequest{Keys: []string{"product:7"}})
	var caches []*client.Cache[string]
	for _, name := range []string{"web-1", "web-2"} {
		cache, err := client.NewCache(s.client(name), client.CacheConfig[string]{
			TTL: time.Hour, Load: func(_ context.Context, key string) (string, error) { return key, nil },
		})
		require.NoError(t, err)
		caches = append(caches, cache)
	}
	s.client("idle")
	p.open(s.url + rulesPage)
	invalidate := func(kind, target, outcome string) {
		require.Eventually(t, func() bool {
			return !slices.ContainsFunc(caches, func(cache *client.Cache[string]) bool {
				hits := cache.Stats().Hits // a value is cached before the node knows of its holder
				_, err := cache.Get(t.Context(), "product:7")
				return err != nil || cache.Stats().Hits == hits
			})
		}, patience, 10*time.Millisecond)
		eval[string](p, `document.querySelector("#invalidate select").value = %q`, kind)
		p.fill("#invalidate [name=target]", target)
		p.click("#invalidate button")
		p.await("#invalidate-outcome", outcome)
	}
	invalidate("keys", "product:", "^Invalidated the one key product:. No client held it. It was taken literally, not as a prefix")
	invalidate("prefixes", "product:*", `begin with product:\*. No client held any. The \* was taken literally`)
	p.look("literal")
	p.click("#invalidate-outcome button")
	p.await("#invalidate-outcome", "^Invalidated the keys that begin with product:. 2 clients held some.$")
	invalidate("keys", "product:7", "^Invalidated the one key product:7. 2 clients held it.$")
}
