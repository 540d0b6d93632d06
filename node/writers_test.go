package node_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// database is an origin whose rows are their writers' names.
type database struct{ rows sync.Map }

func (d *database) load(_ context.Context, key string) (string, error) {
	if row, found := d.rows.Load(key); found {
		return row.(string), nil
	}
	return "", client.ErrNotFound
}

func (d *database) cache(t *testing.T, c *client.Client, tiers ...client.Tier[string]) *client.Cache[string] {
	cache, err := client.NewCache(c, client.CacheConfig[string]{Prefix: "product:", TTL: time.Hour, Load: d.load, Tiers: tiers})
	require.NoError(t, err)
	require.NoError(t, c.Flush(bounded(t)))
	return cache
}

func inRedis(t *testing.T, rdb redis.UniversalClient, namespace string) client.Tier[string] {
	tier, err := redistier.New[string](rdb, redistier.Config{Namespace: namespace, TTL: time.Hour, Timeout: patience})
	require.NoError(t, err)
	return tier
}

func requireRow(t *testing.T, cache *client.Cache[string], key, want string) {
	t.Helper()
	got, err := cache.Get(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, want, got, key)
}

func post(t *testing.T, n int, cluster *nodetest.Cluster, method, body string) (code int, answer string) {
	response, err := http.Post("http://"+cluster.Node(n).HTTPAddr()+"/api/"+method, "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestEveryWriterLeavesReadersFresh(t *testing.T) {
	t.Parallel()
	const hot, cold = "product:hot", "product:cold"
	cluster, server, db := nodetest.Start(t, 3, hourly(1_000_000)), redistest.Start(t), &database{}
	db.rows.Store(hot, "")
	db.rows.Store(cold, "")
	report(t, cluster.API(0), 1_000_000, hot)
	var readers []*client.Cache[string]
	for _, namespace := range []string{"shop", "shop", "other"} {
		readers = append(readers, db.cache(t, sdkClient(t, cluster.Addrs()...), inRedis(t, server.Client(), namespace)))
	}
	bare := sdkClient(t, cluster.Addrs()...)
	otherTiers := db.cache(t, sdkClient(t, cluster.Addrs()...), inRedis(t, server.Client(), "writer"))
	byRPC := func(request *pb.InvalidateRequest) error {
		_, err := cluster.API(1).Invalidate(t.Context(), request)
		return err
	}

	last := ""
	for writer, invalidate := range map[string]func() error{
		"a client with no cache":    func() error { return bare.Invalidate(t.Context(), hot, cold) },
		"a client with other tiers": func() error { return otherTiers.Invalidate(t.Context(), hot, cold) },
		"the RPC":                   func() error { return byRPC(&pb.InvalidateRequest{App: app, Keys: []string{hot, cold}}) },
		"the RPC, by prefix":        func() error { return byRPC(&pb.InvalidateRequest{App: app, Prefixes: []string{""}}) },
		"the JSON gateway": func() error {
			code, answer := post(t, 2, cluster, "Invalidate", `{"app":"shop","keys":["product:hot","product:cold"]}`)
			require.Equal(t, http.StatusOK, code, answer)
			return nil
		},
	} {
		for _, reader := range readers {
			eventually(t, "the hot key is in memory", func() bool { requireRow(t, reader, hot, last); return reader.Stats().Cached == 1 })
			requireRow(t, reader, cold, last)
		}
		db.rows.Store(hot, writer)
		db.rows.Store(cold, writer)
		requireRow(t, readers[0], cold, last) // so it is in Redis
		require.NoError(t, invalidate(), writer)
		for _, reader := range readers {
			requireRow(t, reader, hot, writer)
			requireRow(t, reader, cold, writer)
		}
		last = writer
	}

	server.Kill()
	requireStatus(t, byRPC(&pb.InvalidateRequest{App: app, Keys: []string{cold}}), codes.Unavailable, `"redis:shop`)
	require.ErrorIs(t, bare.Invalidate(t.Context(), cold), client.ErrUnconfirmed)
}

func TestABloomFilterLearnsOfAnOutsideWritersRow(t *testing.T) {
	t.Parallel()
	cluster, db := nodetest.Start(t, 1), &database{}
	filter, err := redisbloom.New[string](redistest.Start(t).Client(), redisbloom.Config{Name: "products", Capacity: 100, Timeout: patience})
	require.NoError(t, err)
	require.NoError(t, filter.Rebuild(t.Context(), func(context.Context, func(string)) error { return nil }))
	reader := db.cache(t, sdkClient(t, cluster.Addrs()...), filter)
	db.rows.Store("product:1", "new")
	_, err = reader.Get(t.Context(), "product:1")
	require.ErrorIs(t, err, client.ErrNotFound)

	_, err = cluster.API(0).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{"product:1"}, TierDeleted: true})
	require.NoError(t, err)
	requireRow(t, reader, "product:1", "new")
}

func TestTheGatewayRefusesAMistypedAppAndAFloodOfRules(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, hourly(1))
	code, answer := post(t, 0, cluster, "Invalidate", `{"app":"shpo","keys":["k"]}`)
	require.Equal(t, http.StatusNotFound, code)
	require.Contains(t, answer, "the cluster knows shop")

	code, answer = post(t, 0, cluster, "ApplyRulesFile", `{"app":"shop","text":"[`+strings.Repeat("a,", 210_000)+`a]"}`)
	require.Equal(t, http.StatusBadRequest, code)
	require.Contains(t, answer, "too many for the limit of 1000 rules")
}
