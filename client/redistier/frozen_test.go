package redistier_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestReadersThatGiveUpStillOpenTheBreaker(t *testing.T) {
	t.Parallel()
	server, config := redistest.Start(t), shop
	config.Timeout = 5 * time.Second
	tier, err := redistier.New[int](server.Client(), config)
	require.NoError(t, err)
	eventually(t, "Redis serves", func() bool { fetch(t, tier, "kept", 1); return tier.Stats().Hits > 0 })
	server.Freeze()
	origin := func(context.Context, []client.Request) []loaded { return []loaded{{}} }
	eventually(t, "the breaker opens", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		tier.Fetch(ctx, []client.Request{{Key: "cold"}}, origin)
		return tier.Stats().Breaker != redistier.BreakerClosed
	})

	// A read that waited for a probe would outlast its context, and fail.
	eventually(t, "a probe is due", func() bool { return tier.Stats().Breaker == redistier.BreakerHalfOpen })
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	require.NoError(t, tier.Fetch(ctx, []client.Request{{Key: "cold"}}, origin)[0].Err)

	server.Thaw()
	eventually(t, "Redis serves again", func() bool { return fetch(t, tier, "kept", 2) == 1 })
}

func TestAClaimThatIsAnsweredTooLateLeavesNoToken(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, sent, config := server.Client(), newGate(t), shop
	config.TokenTTL = time.Hour
	tier, err := redistier.New[int](rdb, config)
	require.NoError(t, err)
	fetch(t, tier, "kept", 1)
	rdb.AddHook(beforePipeline(func(redis.Cmder) error { sent.pass(); return nil }))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-sent.reached; cancel() }()
	require.ErrorIs(t, tier.Fetch(ctx, []client.Request{{Key: "k"}}, nil)[0].Err, context.Canceled)
	sent.open()
	eventually(t, "the token is set and taken away", func() bool {
		return server.Client().InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_unlink") != ""
	})
	require.Equal(t, []string{"shop:hk:kept"}, rdb.Keys(t.Context(), "*").Val())
}

// byMaster parts keys into those whose entries are on a master, and the others.
func byMaster(cluster *redistest.Cluster, master *redistest.Server, all []string) (on, elsewhere []string) {
	for _, key := range all {
		if cluster.Owner(cluster.Slot("shop:hk:"+key)) == master {
			on = append(on, key)
		} else {
			elsewhere = append(elsewhere, key)
		}
	}
	return on, elsewhere
}

func TestAFrozenMasterFailsOnlyItsOwnKeysUntilItIsReplaced(t *testing.T) {
	t.Parallel()
	ctx, cluster, o, all := t.Context(), redistest.StartClusterWithReplicas(t), newOrigin(), keys(60)
	// This client's search for the slots never ends once it has asked the frozen master.
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), ReadTimeout: time.Hour})
	defer rdb.Close()
	i := start(t, rdb, o, setup{tier: redistier.Config{Timeout: time.Second, TokenTTL: time.Second}})
	require.NoError(t, i.Warm(ctx, all))
	master := cluster.Masters[0]
	on, elsewhere := byMaster(cluster, master, all)
	master.Freeze()

	var partial *client.PartialError
	require.ErrorAs(t, i.tier.Delete(ctx, all), &partial)
	require.Subset(t, partial.Keys, on)
	o.set(on[0], 1)
	require.ErrorIs(t, i.Invalidate(ctx, on[0]), client.ErrUnconfirmed)
	require.EqualValues(t, 1, i.get(on[0]))
	eventually(t, "other masters' keys are invalidated", func() bool { return i.Invalidate(ctx, elsewhere...) == nil })
	eventually(t, "that master's breaker opens", func() bool { i.get(on[1]); return i.tier.Stats().Breaker != redistier.BreakerClosed })
	hits := i.tier.Stats().Hits
	eventually(t, "other masters serve", func() bool { i.get(elsewhere[0]); return i.tier.Stats().Hits > hits })

	cluster.Promote(master)
	promoted := time.Now()
	eventually(t, "every key is invalidated", func() bool { return i.Invalidate(ctx, all...) == nil })
	t.Logf("invalidations succeeded %v after the promotion", time.Since(promoted))
	eventually(t, "the breaker closes", func() bool { i.get(on[1]); return i.tier.Stats().Breaker == redistier.BreakerClosed })
	require.EqualValues(t, 1, start(t, cluster.Masters[0].Client(), o, setup{}).get(on[0]))
}

func TestACopyOnAFrozenMasterLeavesAnInvalidationUnconfirmed(t *testing.T) {
	t.Parallel()
	ctx, cluster, o, nodes := t.Context(), redistest.StartCluster(t), newOrigin(), nodetest.Start(t, 1)
	_, elsewhere := byMaster(cluster, cluster.Masters[0], keys(10))
	key, brief := elsewhere[0], redistier.Config{Timeout: 500 * time.Millisecond}
	writer := start(t, cluster.Client(), o, setup{nodes: nodes.Addrs(), tier: brief})
	alone, err := redistier.New[int64](cluster.Client(), redistier.Config{Namespace: "shop", Logger: quiet})
	require.NoError(t, err)
	brief.Split = splitAll
	reader := start(t, cluster.Client(), o, setup{nodes: nodes.Addrs(), tier: brief})
	eventually(t, "each master has a copy", func() bool { reader.get(key); return cluster.Client().DBSize(ctx).Val() == 4 })

	cluster.Masters[0].Freeze()
	require.Error(t, alone.Delete(ctx, []string{key}), "a tier in no cache")
	require.ErrorIs(t, writer.Invalidate(ctx, key), client.ErrUnconfirmed, "a writer that does not split")
	require.ErrorIs(t, reader.Invalidate(ctx, key), client.ErrUnconfirmed)
}
