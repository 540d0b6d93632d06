package redistest_test

import (
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestServerRestartsWithWhatItSaved(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb := server.Client()
	require.NoError(t, rdb.Set(t.Context(), "saved", 1, 0).Err())
	require.NoError(t, rdb.Save(t.Context()).Err())
	require.NoError(t, rdb.Set(t.Context(), "lost", 1, 0).Err())
	server.Kill()
	server.Restart()
	require.Equal(t, []string{"saved"}, rdb.Keys(t.Context(), "*").Val())
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	replica := group.Replica.Client()
	group.Failover()
	require.NoError(t, group.Client().Set(t.Context(), "key", "value", 0).Err())
	require.Equal(t, "value", replica.Get(t.Context(), "key").Val())
}

func TestClusterMovesASlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	require.NoError(t, cluster.Client().Set(t.Context(), "key", "value", 0).Err())
	for _, master := range cluster.Masters {
		cluster.Move(cluster.Slot("key"), master)
		require.Equal(t, "value", master.Client().Get(t.Context(), "key").Val())
	}
}

func TestAFrozenServerAnswersOnceItIsThawed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	impatient := redis.NewClient(&redis.Options{Addr: server.Addr(), ReadTimeout: 50 * time.Millisecond, MaxRetries: -1})
	defer impatient.Close()
	server.Freeze()
	require.Eventually(t, func() bool { return os.IsTimeout(impatient.Ping(t.Context()).Err()) }, time.Minute, time.Millisecond)
	server.Thaw()
	require.NoError(t, server.Client().Ping(t.Context()).Err())
}

func TestClusterPromotesAReplica(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartClusterWithReplicas(t)
	slot := cluster.Slot("key")
	master := cluster.Owner(slot)
	master.Kill()
	cluster.Promote(master)
	require.Contains(t, cluster.Replicas, master)
	require.NoError(t, cluster.Owner(slot).Client().Set(t.Context(), "key", "value", 0).Err())
}

func TestValkeyStarts(t *testing.T) {
	t.Parallel()
	require.Contains(t, redistest.Valkey.Start(t).Client().Info(t.Context(), "server").Val(), "valkey_version:")
}
