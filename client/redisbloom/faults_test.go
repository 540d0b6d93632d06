package redisbloom_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/client/internal/sieve/sievetest"
	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// allowWrites makes a server accept or refuse writes, while it goes on serving reads.
func allowWrites(t *testing.T, server *redistest.Server, allow bool) {
	replicas := "1"
	if allow {
		replicas = "0"
	}
	require.NoError(t, server.Client().ConfigSet(t.Context(), "min-replicas-to-write", replicas).Err())
}

func TestAnEvictedFilterPassesEverything(t *testing.T) {
	rdb := redistest.Start(t).Client()
	filter := built(t, rdb)
	require.NoError(t, rdb.Del(t.Context(), live).Err())
	require.NoError(t, filter.Add(t.Context(), "new"))
	require.True(t, passes(t, filter, "old"), "an add must not start a filter of one key")
	require.NoError(t, filter.Rebuild(t.Context(), func(_ context.Context, add func(string)) error {
		for i := range 600 {
			add(strconv.Itoa(i))
		}
		require.True(t, passes(t, filter, "old"), "half built")
		return nil
	}))
}

func TestABuilderThatStallsLosesToTheNext(t *testing.T) {
	rdb := redistest.Start(t).Client()
	stalled, other := built(t, rdb), open(t, rdb, redisbloom.Config{})
	begun, resume, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		done <- stalled.Rebuild(t.Context(), func(context.Context, func(string)) error {
			close(begun)
			<-resume
			return nil
		})
	}()
	<-begun
	require.Positive(t, rdb.PTTL(t.Context(), next).Val(), "a dead builder's lease must run out")
	require.NoError(t, rdb.PExpireAt(t.Context(), next, time.Unix(1, 0)).Err())

	require.NoError(t, other.Rebuild(t.Context(), func(_ context.Context, add func(string)) error {
		close(resume)
		require.ErrorIs(t, <-done, bloom.ErrInterrupted)
		require.True(t, passes(t, other, "old"))
		add("new")
		return nil
	}))
	require.Equal(t, []string{"new"}, sievetest.Passing(t, stalled, "old", "new"))
}

func TestASlowSourceKeepsItsLease(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	require.NoError(t, open(t, rdb, redisbloom.Config{}).Rebuild(t.Context(), func(ctx context.Context, _ func(string)) error {
		require.NoError(t, rdb.Persist(ctx, next).Err())
		eventually(t, "the lease is renewed", func() bool { return rdb.PTTL(ctx, next).Val() > 0 })
		return nil
	}))
}

func TestARestartFromAnOldSnapshotHidesNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb := server.Client()
	filter := built(t, rdb)
	require.NoError(t, rdb.Save(t.Context()).Err())
	require.NoError(t, filter.Add(t.Context(), "unsaved"))
	server.Kill()
	require.True(t, passes(t, filter, "absent"), "Redis is down")

	server.Restart()
	require.EqualValues(t, 1, server.Client().Exists(t.Context(), live).Val())
	fresh := open(t, server.Client(), redisbloom.Config{})
	require.True(t, passes(t, fresh, "unsaved"))
	require.NoError(t, fresh.Rebuild(t.Context(), sievetest.Source("unsaved")))
	eventually(t, "the filter is in use again", func() bool { return !passes(t, filter, "absent") })
}

func TestAFailoverPutsTheFilterInDoubt(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	built(t, group.Client())
	replica := group.Replica.Client()
	eventually(t, "the filter is copied", func() bool { return replica.Exists(t.Context(), live).Val() == 1 })
	group.Failover()
	require.True(t, passes(t, open(t, group.Client(), redisbloom.Config{}), "perhaps lost"))
	built(t, group.Client())
}

func TestAHungRedisHoldsNobodyUp(t *testing.T) {
	server := redistest.Start(t)
	built(t, server.Client())
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), ReadTimeout: -1})
	defer rdb.Close()
	filter := open(t, rdb, redisbloom.Config{Timeout: 10 * time.Millisecond})
	require.NoError(t, server.Client().ClientPause(t.Context(), time.Hour).Err())

	require.True(t, passes(t, filter, "absent"))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, filter.Add(ctx, "new"), context.DeadlineExceeded)
}

func TestAMasterThatRefusesAddsHidesNothing(t *testing.T) {
	server := redistest.Start(t)
	writer, reader := built(t, server.Client()), open(t, server.Client(), redisbloom.Config{})
	allowWrites(t, server, false)
	require.ErrorContains(t, writer.Add(t.Context(), "new"), "NOREPLICAS")
	require.True(t, passes(t, reader, "new"))
}

func TestAFullRedisStillTakesAdds(t *testing.T) {
	rdb := redistest.Start(t).Client()
	filter := built(t, rdb)
	require.NoError(t, filter.Rebuild(t.Context(), func(ctx context.Context, add func(string)) error {
		require.NoError(t, rdb.ConfigSet(ctx, "maxmemory", "1").Err())
		add("listed")
		return filter.Add(ctx, "meanwhile")
	}))
	require.NoError(t, filter.Add(t.Context(), "new"))
	require.Equal(t, []string{"listed", "meanwhile", "new"}, sievetest.Passing(t, filter, "listed", "meanwhile", "new", "absent"))
}

func TestAReplicaIsNeverBelieved(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	replica := group.Replica.Client()
	filter := open(t, replica, redisbloom.Config{})
	require.ErrorContains(t, filter.Add(t.Context(), "new"), "READONLY", "before the replica has a filter")
	built(t, group.Client())
	eventually(t, "the filter is copied", func() bool { return replica.Exists(t.Context(), live).Val() == 1 })
	require.True(t, passes(t, filter, "not copied yet"))
	require.ErrorContains(t, filter.Rebuild(t.Context(), sievetest.Source()), "this is a replica")
	require.NoError(t, replica.ConfigSet(t.Context(), "replica-read-only", "no").Err())
	require.True(t, passes(t, open(t, replica, redisbloom.Config{}), "not copied yet"))
}

func TestARingIsRefused(t *testing.T) {
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	_, err := redisbloom.New[string](ring, redisbloom.Config{Name: "products", Capacity: 1})
	require.ErrorContains(t, err, "not a *redis.Ring")
}

func TestAWriterThatDiesAfterItsCommitHidesNothing(t *testing.T) {
	server := redistest.Start(t)
	var table sync.Map
	doomed := server.Client()
	writer, reader := newCache(t, built(t, doomed), &table), newCache(t, open(t, server.Client(), redisbloom.Config{}), &table)
	require.ErrorIs(t, writer.Update(t.Context(), "new", func(context.Context) error {
		table.Store("new", true)
		return doomed.Close()
	}), client.ErrUnconfirmed)
	_, err := reader.Get(t.Context(), "new")
	require.NoError(t, err)
}
