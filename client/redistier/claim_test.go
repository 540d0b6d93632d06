package redistier_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestAHitRunsNoScript(t *testing.T) {
	t.Parallel()
	ctx, rdb := t.Context(), redistest.Start(t).Client()
	tier := newTier[int](t, rdb)
	fetch(t, tier, "k", 1)
	require.NoError(t, rdb.ConfigResetStat(ctx).Err())
	require.Equal(t, 1, fetch(t, tier, "k", 2))
	require.NotContains(t, rdb.Info(ctx, "commandstats").Val(), "cmdstat_eval")
}

// beforeRedis7 makes Redis refuse a SET with both NX and GET, and counts them.
type beforeRedis7 struct {
	beforePipeline
	refused *int
}

func (h beforeRedis7) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			if at := slices.Index(cmd.Args(), "get"); cmd.Name() == "set" && at > 0 {
				cmd.Args()[at] = "xx"
				*h.refused++
			}
		}
		return next(ctx, cmds)
	}
}

func TestAnOlderRedisIsReadByScript(t *testing.T) {
	t.Parallel()
	rdb, refused := redistest.Start(t).Client(), 0
	rdb.AddHook(beforeRedis7{refused: &refused})
	tier := newTier[int](t, rdb)
	for loaded := 1; loaded <= 3; loaded++ {
		require.Equal(t, 1, fetch(t, tier, "k", loaded))
	}
	require.Equal(t, 1, refused)
	require.Zero(t, tier.Stats().Errors)
}

// impatientProxy answers a tier's read with an error of its own, and keeps the SET to pass it on later.
type impatientProxy struct {
	beforePipeline
	late *[]any
}

type proxyError string

func (e proxyError) Error() string { return string(e) }
func (proxyError) RedisError()     {}

func (h impatientProxy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		set := cmds[len(cmds)-1]
		if set.Name() != "set" {
			return next(ctx, cmds)
		}
		*h.late = set.Args()
		set.SetErr(proxyError("ERR upstream timed out"))
		return set.Err()
	}
}

func TestAReadThatAProxyFailedAndPassedOnLateFillsNothingStale(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	ctx, proxied, direct := t.Context(), server.Client(), server.Client()
	var late []any
	proxied.AddHook(impatientProxy{late: &late})
	reader, writer := newTier[int](t, proxied), newTier[int](t, direct)
	reader.Fetch(ctx, []client.Request{{Key: "k"}}, func(context.Context, []client.Request) []client.Result[int] {
		require.NoError(t, writer.Delete(ctx, []string{"k"}))
		require.ErrorIs(t, direct.Do(ctx, late...).Err(), redis.Nil)
		return []client.Result[int]{{Value: 1}}
	})
	require.NotContains(t, direct.Get(ctx, "shop:hk:k").Val(), "1v:")
}

func TestReadsThatShareAPipelineGetTheirOwnValues(t *testing.T) {
	t.Parallel()
	tier := newTier[string](t, redistest.Start(t).Client())
	echo := func(_ context.Context, requests []client.Request) (results []client.Result[string]) {
		for _, request := range requests {
			results = append(results, client.Result[string]{Value: request.Key})
		}
		return results
	}
	var readers sync.WaitGroup
	for reader := range 40 {
		readers.Go(func() {
			var requests []client.Request
			for i := range 1 + reader%5 {
				requests = append(requests, client.Request{Key: fmt.Sprint(reader, ":", i)})
			}
			for range 20 {
				for i, result := range tier.Fetch(t.Context(), requests, echo) {
					assert.Equal(t, requests[i].Key, result.Value)
				}
			}
		})
	}
	readers.Wait()
	require.EqualValues(t, 19*120, tier.Stats().Hits)
}
