package redishook_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redishook"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func ExampleNew() {
	c, err := client.New(client.Config{App: "shop", Standalone: true})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer rdb.Close()
	rdb.AddHook(redishook.New(c))

	for range 1000 {
		rdb.Get(context.Background(), "product:42")
	}
	fmt.Println(c.IsHot("product:42"))
}

const threshold = 10

func newClient(t *testing.T) *client.Client {
	c, err := client.New(client.Config{App: "shop", Standalone: true, Rules: []client.Rule{{Threshold: threshold, Window: time.Hour}}})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// requireCounts finds each key's count from the reads that it still needs to turn hot.
func requireCounts(t *testing.T, c *client.Client, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for key := range want {
		for got[key] = threshold - 1; !c.Observe(key); {
			got[key]--
		}
	}
	require.Equal(t, want, got)
}

func TestEachReadIsCountedOnceAndNothingChanges(t *testing.T) {
	server, cluster := redistest.Start(t), redistest.StartCluster(t)
	for name, test := range map[string]struct {
		plain, hooked redis.UniversalClient
		onNodes       bool
		watched       int
	}{
		"standalone":        {server.Client(), server.Client(), false, 2},
		"cluster":           {cluster.Client(), cluster.Client(), false, 0},
		"cluster and nodes": {cluster.Client(), cluster.Client(), true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			test.hooked.AddHook(redishook.New(c))
			if test.onNodes {
				test.hooked.(*redis.ClusterClient).OnNewNode(func(node *redis.Client) { node.AddHook(redishook.New(c)) })
			}
			require.Equal(t, converse(t, test.plain), converse(t, test.hooked))
			requireCounts(t, c, map[string]int{
				"written": 1, "only written": 0, "value": 0, "field": 0, "missing": 1, "{m}1": 2, "{m}2": 1, "\xff": 1, "7": 1,
				"piped:a": 1, "piped:b": 1, "{t}1": 1, "{t}2": 1, "watched": test.watched,
			})
		})
	}
}

// converse runs commands in every way, and returns them with their replies.
func converse(t *testing.T, rdb redis.UniversalClient) (transcript []string) {
	ctx := t.Context()
	note := func(cmds ...redis.Cmder) {
		for _, cmd := range cmds {
			transcript = append(transcript, fmt.Sprint(cmd.Args(), cmd.String(), cmd.Err()))
		}
	}
	note(rdb.Set(ctx, "written", "value", 0), rdb.Set(ctx, "only written", "value", 0), rdb.Get(ctx, "written"))
	note(rdb.HGet(ctx, "missing", "field"), rdb.MGet(ctx, "{m}1", "{m}2", "{m}1"))
	note(rdb.Do(ctx, "GET", []byte{0xff}), rdb.Do(ctx, "get", 7))

	pipe := rdb.Pipeline()
	pipe.Exists(ctx, "piped:a")
	pipe.Del(ctx, "only written")
	pipe.SCard(ctx, "piped:b")
	cmds, err := pipe.Exec(ctx)
	require.NoError(t, err)
	note(cmds...)

	cmds, err = rdb.TxPipelined(ctx, func(tx redis.Pipeliner) error { return tx.SUnion(ctx, "{t}1", "{t}2").Err() })
	require.NoError(t, err)
	note(cmds...)

	require.NoError(t, rdb.Watch(ctx, func(tx *redis.Tx) error {
		note(tx.Get(ctx, "watched"))
		cmds, err := tx.TxPipelined(ctx, func(tx redis.Pipeliner) error { return tx.StrLen(ctx, "watched").Err() })
		note(cmds...)
		return err
	}, "watched"))
	return transcript
}

type userID int

func (id userID) MarshalBinary() ([]byte, error) { return fmt.Append(nil, "user:", int(id)), nil }

func TestTheKeyIsCountedAsRedisSeesIt(t *testing.T) {
	ctx, rdb := t.Context(), redistest.Start(t).Client()
	for _, key := range []any{
		new(int64(-42)), (*int64)(nil), new(uint8(7)), new("text"), userID(7), new(userID(8)), true, new(false), 1e21, float32(0.1), new(2.5),
		time.Second, new(time.Minute), time.Unix(1, 5).UTC(), new(time.Unix(2, 0).UTC()), net.IP{127, 0, 0, 1},
	} {
		require.NoError(t, rdb.FlushAll(ctx).Err())
		require.NoError(t, rdb.Do(ctx, "set", key, 1).Err())
		c := newClient(t)
		get := redishook.New(c).ProcessHook(rdb.Process)
		require.NoError(t, get(ctx, redis.NewCmd(ctx, "get", key)))
		requireCounts(t, c, map[string]int{rdb.RandomKey(ctx).Val(): 1})
	}
}

func TestARedirectIsNotASecondRead(t *testing.T) {
	cluster, c := redistest.StartCluster(t), newClient(t)
	rdb := cluster.Client()
	rdb.AddHook(redishook.New(c))
	rdb.OnNewNode(func(node *redis.Client) { node.AddHook(redishook.New(c)) })
	require.NoError(t, rdb.Set(t.Context(), "key", "value", 0).Err())
	for _, master := range cluster.Masters {
		cluster.Move(cluster.Slot("key"), master)
		require.Equal(t, "value", rdb.Get(t.Context(), "key").Val())
	}
	requireCounts(t, c, map[string]int{"key": len(cluster.Masters)})
}
