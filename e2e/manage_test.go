package e2e

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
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
