package node_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestAnInvalidationIsOneWriteAndSaysWhoHeldIt(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3, episodeRules)
	var caches []*client.Cache[string]
	for range 3 { // of one name
		sdk, err := client.New(client.Config{App: app, Nodes: c.Addrs()})
		require.NoError(t, err)
		t.Cleanup(func() { _ = sdk.Close() })
		cache, err := client.NewCache(sdk, client.CacheConfig[string]{
			Keep: client.KeepAll, TTL: time.Hour, Load: func(context.Context, string) (string, error) { return "", nil },
		})
		require.NoError(t, err)
		caches = append(caches, cache)
	}
	api := c.API(0)
	invalidate := func(request *pb.InvalidateRequest) (holders uint32) {
		request.App = app
		response, err := api.Invalidate(bounded(t), request)
		require.NoError(t, err)
		return response.GetHolders()
	}
	keys := make([]string, 20) // of every owner
	for i := range keys {
		keys[i] = fmt.Sprint("product:", i)
	}
	for _, request := range []*pb.InvalidateRequest{{Keys: keys}, {Prefixes: []string{"product:"}}} {
		eventually(t, "two clients held the keys", func() bool {
			for _, key := range keys {
				_, _ = caches[0].Get(t.Context(), key)
				_, _ = caches[1].Get(t.Context(), key)
			}
			require.Zero(t, invalidate(&pb.InvalidateRequest{Prefixes: []string{"product:*"}, Keys: []string{"product:"}}))
			return invalidate(request) == 2
		})
	}

	for range 7 {
		invalidate(&pb.InvalidateRequest{Keys: []string{"stock"}})
	}
	invalidate(&pb.InvalidateRequest{Prefixes: []string{"stock"}})
	require.NoError(t, caches[2].Invalidate(bounded(t), "stock"))
	eventually(t, "each was one write", func() bool {
		explained, _ := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "stock"})
		return explained.GetKey().GetWrites() == 8
	})
}

func TestMembersSayWhetherRulesCanChange(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	api := c.API(0)
	blocked := func() string { return listMembers(t, api).GetRulesBlocked() }
	for i := range 3 {
		awaitMetric(t, c.Node(i), "hotkey_node_voting 1")
	}
	c.Stop(1)
	eventually(t, "two of three will do", func() bool { return blocked() == "" })
	c.Stop(2)
	eventually(t, "one will not", func() bool {
		return strings.Contains(blocked(), "that takes 2 of the 3 nodes that store them, and 1 can be reached")
	})
}
