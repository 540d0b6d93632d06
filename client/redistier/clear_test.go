package redistier_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// scanHook sees the cursor of each SCAN.
type scanHook struct {
	beforePipeline
	before func(cursor uint64)
}

func (h scanHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "scan" {
			h.before(cmd.Args()[1].(uint64))
		}
		return next(ctx, cmd)
	}
}

func TestLongClearsGoOnWhereTheyStopped(t *testing.T) {
	t.Parallel()
	rdb, prefixes := redistest.Start(t).Client(), []string{"product:1", "product:2"}
	var starts atomic.Int64
	timeIsUp := make(chan context.CancelFunc, 1)
	rdb.AddHook(scanHook{func(redis.Cmder) error { return nil }, func(cursor uint64) {
		if cursor == 0 {
			starts.Add(1)
		} else if len(timeIsUp) > 0 {
			(<-timeIsUp)()
		}
	}})
	i := start(t, rdb, newOrigin(), setup{})
	require.NoError(t, i.Warm(t.Context(), keys(4000)))
	for _, prefix := range prefixes {
		ctx, cancel := context.WithCancel(t.Context())
		timeIsUp <- cancel
		require.ErrorContains(t, i.tier.Clear(ctx, prefix), "still clearing")
	}
	require.True(t, i.tier.Stats().Clearing)
	for _, prefix := range prefixes {
		require.NoError(t, i.tier.Clear(t.Context(), prefix))
	}
	require.EqualValues(t, 2, starts.Load())
	require.EqualValues(t, 4000-2*1111, rdb.DBSize(t.Context()).Val())
	require.False(t, i.tier.Stats().Clearing)

	require.NoError(t, i.tier.Clear(t.Context(), prefixes[0]))
	require.EqualValues(t, 3, starts.Load(), "a finished sweep is not resumed")
}
