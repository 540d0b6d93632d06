package redishook_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redishook"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// hooked returns a Redis client with the hook, and a function that lists what the cluster has heard.
func hooked(t *testing.T, rule client.Rule) (*redis.Client, func(pb.Measure) []*pb.KeyCount) {
	rule.Window = time.Hour // so that a slow machine loses no count
	cluster := nodetest.Start(t, 3, nodetest.Rules("shop", rule))
	c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	require.NoError(t, c.WaitReady(t.Context()))
	rdb := redistest.Start(t).Client()
	rdb.AddHook(redishook.New(c))
	return rdb, func(by pb.Measure) []*pb.KeyCount {
		require.NoError(t, c.Flush(t.Context()))
		list, err := cluster.API(0).ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: "shop", By: by})
		require.NoError(t, err)
		require.NotEmpty(t, list.GetKeys())
		return list.GetKeys()
	}
}

func TestACounterTopsTheWritesAndALargeValueTheBytes(t *testing.T) {
	rdb, top := hooked(t, client.Rule{})
	ctx := t.Context()
	require.NoError(t, rdb.MSet(ctx, "banner", strings.Repeat("x", 1<<20), "product", "small").Err())
	_, err := rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for range 2400 {
			pipe.Decr(ctx, "stock")
			pipe.Get(ctx, "product")
		}
		return nil
	})
	require.NoError(t, err)
	for range 150 {
		require.NoError(t, rdb.Get(ctx, "banner").Err())
	}

	stock := top(pb.Measure_MEASURE_WRITES)[0]
	require.Equal(t, []any{"stock", uint64(2400), uint64(0), false}, []any{stock.GetKey(), stock.GetWrites(), stock.GetCount(), stock.GetHot()})
	banner := top(pb.Measure_MEASURE_BYTES)[0]
	require.Equal(t, []any{"banner", uint64(150 << 20), uint32(1 << 20), false}, []any{banner.GetKey(), banner.GetBytes(), banner.GetSize(), banner.GetHot()})
}

func TestEachKindOfReplyAndValueHasItsSize(t *testing.T) {
	rdb, top := hooked(t, client.Rule{WriteThreshold: 1, BytesThreshold: 1})
	ctx := t.Context()
	for _, cmd := range []redis.Cmder{
		rdb.Set(ctx, "set", []byte("12345"), 0), rdb.Do(ctx, "SETEX", "setex", 3600, "123"), rdb.MSet(ctx, "m1", "1", "m2", "12"), rdb.MGet(ctx, "m1", "m2"),
		rdb.HSet(ctx, "hash", "ab", "cde"), rdb.HGetAll(ctx, "hash"), rdb.Do(ctx, "HGETALL", "hash"),
		rdb.RPush(ctx, "list", "ab", "cd"), rdb.LRange(ctx, "list", 0, -1),
		rdb.ZAdd(ctx, "sorted", redis.Z{Member: "abc"}), rdb.ZRangeWithScores(ctx, "sorted", 0, -1),
		rdb.XAdd(ctx, &redis.XAddArgs{Stream: "stream", Values: []string{"a", "bc"}}), rdb.XRange(ctx, "stream", "-", "+"),
		rdb.SAdd(ctx, "s1", "a"), rdb.SAdd(ctx, "s2", "b"), rdb.SUnion(ctx, "s1", "s2"),
	} {
		require.NoError(t, cmd.Err())
	}
	got := map[string]string{}
	for _, key := range top(pb.Measure_MEASURE_BYTES) {
		got[key.GetKey()] = fmt.Sprint(key.GetSize(), " ", key.GetBytes())
	}
	require.Equal(t, map[string]string{
		"set": "5 0", "setex": "3 0", "m1": "1 1", "m2": "2 2", "hash": "5 10", "list": "4 4", "sorted": "3 3", "stream": "3 3", "s1": "0 0", "s2": "0 0",
	}, got)
}
