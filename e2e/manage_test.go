package e2e

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const rulesPage = "#app=shop&page=rules"

func TestEditingRules(t *testing.T) {
	p := newPage(t)
	cluster := nodetest.Start(t, 2, shopRules)
	api := cluster.API(1)
	inForce := func() *pb.GetRulesResponse {
		rules, err := api.GetRules(t.Context(), &pb.GetRulesRequest{App: "shop"})
		require.NoError(t, err)
		return rules
	}
	p.open(dashboard(cluster) + rulesPage)
	p.await("#rules-text", `prefix: "product:"`)
	original := p.text("#rules-text")
	review := func(threshold string) {
		p.fill("#rules-text", strings.Replace(original, "threshold: 1000", "threshold: "+threshold, 1))
		p.click("#rules-review")
	}

	review("lots")
	p.await("#rules-outcome", "Line 4: threshold")
	require.Equal(t, "4", p.text("#rules-lines mark"))
	p.look("rules-error")

	review("250")
	p.await("#rules-outcome", `−\s+threshold: 1000\+\s+threshold: 250.*Apply 1 change`)
	require.Zero(t, inForce().GetVersion(), "a review changes nothing")
	p.look("rules-review")

	// Someone else gets in between the review and the apply.
	_, err := api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "shop", Rules: []*pb.Rule{{Prefix: "theirs:"}}})
	require.NoError(t, err)
	p.click("#rules-outcome button")
	p.await("#rules-outcome", "Someone else has changed")
	require.Equal(t, "theirs:", inForce().GetRules()[0].GetPrefix())
	require.Contains(t, p.text("#rules-text"), "threshold: 250")
	p.look("rules-stale")

	p.click("#rules-outcome button")
	p.await("#rules-outcome", `−\s+- prefix: "theirs:".*Apply 3 changes`)
	p.click("#rules-outcome button")
	p.await("#rules-outcome", "Applied as version 2")
	require.EqualValues(t, 250, inForce().GetRules()[0].GetThreshold())

	// An editor with no edits follows the cluster.
	_, err = api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "shop"})
	require.NoError(t, err)
	p.await("#rules-text", `rules: \[\]`)
}

func TestPinningAndInvalidating(t *testing.T) {
	p := newPage(t)
	cluster := nodetest.Start(t, 1)
	c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
	require.NoError(t, err)
	defer c.Close()
	tier, err := redistier.New[int64](redistest.Start(t).Client(), redistier.Config{Namespace: "shop", Timeout: patience})
	require.NoError(t, err)
	var price atomic.Int64
	cache, err := client.NewCache(c, client.CacheConfig[int64]{
		TTL: time.Hour, Tiers: []client.Tier[int64]{tier},
		Load: func(context.Context, string) (int64, error) { return price.Load(), nil },
	})
	require.NoError(t, err)

	p.open(dashboard(cluster) + rulesPage)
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

	p.open(dashboard(cluster) + "?#app=shpo&page=rules")
	p.fill("#invalidate [name=target]", "product:7")
	p.click("#invalidate button")
	p.await("#invalidate-outcome", "App shpo has never had .* knows shop")
}
