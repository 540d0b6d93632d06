package main

import (
	"context"
	"os/exec"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/internal/testkit/pgtest"
)

// commitPause lets the last commit's reload end before the next is timed.
const commitPause = 2 * time.Millisecond

// followRow times from the sending of COMMIT, since a stream can have a commit before its writer has the answer.
func followRow(b *bench) {
	// Commits are durable, as they are by default.
	db := pgtest.Start(b, "fsync = on", "autovacuum = off").NewDatabase(b,
		"CREATE TABLE rows (key text PRIMARY KEY, version int); CREATE PUBLICATION hotkey FOR TABLE rows")
	// The keys are many, so that they have all the owners.
	var names []string
	for id := range 16 {
		names = append(names, keys.Name(id))
		db.Exec("INSERT INTO rows VALUES ('" + names[id] + "', 0)")
	}
	ctx, writer := b.Context(), db.Connect()
	turn := func(into *report.Series, heard <-chan time.Time, check func(key string, version int)) {
		for i := range size(b, 1000, 20) {
			key, version := names[i%len(names)], 0
			tx, err := writer.Begin(ctx)
			require.NoError(b, err)
			require.NoError(b, tx.QueryRow(ctx, "UPDATE rows SET version = version + 1 WHERE key = $1 RETURNING version", key).Scan(&version))
			b.Sleep(commitPause)
			start := time.Now()
			require.NoError(b, tx.Commit(ctx))
			select {
			case end := <-heard:
				into.AddTime(end.Sub(start), time.Microsecond)
			case <-time.After(time.Minute):
				b.Fatalf("a commit did not arrive")
			}
			check(key, version)
		}
	}
	followed := func(into *report.Series, tiers ...client.Tier[int]) {
		cache, dropped := startFollowedCache(b, db, names, tiers)
		turn(into, dropped, func(key string, version int) {
			found, err := cache.Get(ctx, key)
			require.NoError(b, err)
			require.Equal(b, version, found, "the first read after the drop")
		})
	}

	var bare, plain, tiered report.Series
	b.interleave(
		func(int) { turn(&bare, peer.StreamCommits(b.Rig, db.URL, "hotkey"), func(string, int) {}) },
		func(int) { followed(&plain) },
		func(int) {
			tier, err := redistier.New[int](b.StartRedis().Admin, redistier.Config{Namespace: rig.App, TTL: longTTL})
			require.NoError(b, err)
			followed(&tiered, tier)
		},
	)
	const work, stream = "From a commit in PostgreSQL to fresh reads, ", "the bare replication stream"
	b.Compare(
		report.Line{Work: work + "median", Unit: "µs", Ours: plain.Median(), Peer: stream, Theirs: bare.Median(), Target: report.AtMostTimes(2)},
		report.Line{Work: work + "p99", Unit: "µs", Ours: plain.P99(), Peer: stream, Theirs: bare.P99(), Target: report.AtMostTimes(2)},
		report.Line{Work: work + "with a Redis tier, median", Unit: "µs", Ours: tiered.Median(), Peer: stream, Theirs: bare.Median(), Target: report.AtMostTimes(2)},
		report.Line{Work: work + "with a Redis tier, p99", Unit: "µs", Ours: tiered.P99(), Peer: stream, Theirs: bare.P99(), Target: report.AtMostTimes(2)},
	)
}

// startFollowedCache starts a cluster, a follower and a cache that holds the keys. It yields the time of each drop.
func startFollowedCache(b *bench, db *pgtest.Database, names []string, tiers []client.Tier[int]) (*client.Cache[int], <-chan time.Time) {
	cluster := b.StartCluster(clusterSize, longRule)
	b.Start(exec.Command(b.binary, "follow", "--postgres", db.URL, "--map", "rows={key}", "--app", rig.App, "--nodes", cluster.Nodes[0].GRPC), "up to date")
	sdk := cluster.Clients(1)[0]
	cache, err := client.NewCache(sdk, client.CacheConfig[int]{
		Prefix: keys.Prefix, TTL: longTTL, Tiers: tiers,
		Load: func(ctx context.Context, key string) (version int, err error) {
			err = db.Pool.QueryRow(ctx, "SELECT version FROM rows WHERE key = $1", key).Scan(&version)
			return version, err
		},
	})
	require.NoError(b, err)

	// Watch tells of a hot key's drop, which saves a reader that would take a core to spin.
	dropped, watching := make(chan time.Time, 1), make(chan struct{}, 1)
	b.Go(func(ctx context.Context) {
		for event := range sdk.Watch(ctx) {
			if event.Invalidated {
				select {
				case dropped <- time.Now():
				case <-ctx.Done():
				}
			} else {
				signal.Send(watching)
			}
		}
	})
	cluster.Heat(names...)
	b.Await("the cache to hold the keys", func() bool { return len(watching) > 0 && cache.Stats().Cached == len(names) })
	b.Settle(sdk)
	return cache, dropped
}
