package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// ranked checks how many keys are listed, and which comes first.
func ranked(count int, first string) func(*assert.CollectT, []object) {
	return func(t *assert.CollectT, list []object) {
		require.Len(t, list, count)
		require.Equal(t, first, list[0]["key"])
	}
}

func TestTopRanksByTheRateOfEachMeasure(t *testing.T) {
	api := useCluster(t, 1, nodetest.Rules("shop",
		detector.Rule{Threshold: 1000, Window: time.Hour, Hold: time.Hour},
		detector.Rule{Key: "idle", Threshold: 1000, Window: 24 * time.Hour, Hold: time.Hour},
	)).API(0)
	report(t, api, "web", reads("viral", 5000), reads("idle", 6000),
		&pb.Access{Key: "stock", Writes: 2400}, &pb.Access{Key: "catalogue", Count: new(uint64(150)), Size: 1 << 20})

	awaitList(t, ranked(2, "viral"), "top")
	require.Subset(t, awaitList(t, ranked(4, "stock"), "top", "--by", "writes")[0],
		object{"hot": false, "reached": []any{"writes"}, "writes": 2400.0, "write_threshold": 1000.0, "count": 0.0})
	require.Subset(t, awaitList(t, ranked(1, "catalogue"), "top", "--by", "bytes", "--limit", "1")[0],
		object{"bytes": float64(150 << 20), "bytes_threshold": float64(64 << 20), "size": float64(1 << 20)})

	require.Regexp(t, `^WRITES +THRESHOLD +WRITES/S.*\n2400 +1000/1h .* heavy .* stock\n`, succeeds(t, "top", "--by", "writes"))
	require.Regexp(t, `^BYTES +THRESHOLD +BYTES/S.*\n150MiB +64MiB/1h .* 1.0MiB +heavy .* catalogue\n`, succeeds(t, "top", "--by", "bytes"))
	p := start(t, "top")
	require.Zero(t, p.wait())
	require.NotContains(t, p.out.String(), "LIMIT")
	require.Equal(t, "2 keys are heavy but not hot: see --by writes and --by bytes.\n", p.err.String())
	require.Contains(t, fails(t, "top", "--by", "size"), `"reads","writes","bytes"`)

	live := topCmd{clusterFlags: clusterFlags{App: "shop"}, By: "writes"}
	listing, err := api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: "shop", By: pb.Measure_MEASURE_WRITES, Limit: 1})
	require.Regexp(t, `shop: 2 hot keys and 2 heavy, by writes.*\n\nWRITES.*\n2400 .* stock\n$`, live.liveFrame(listing, err))

	require.Regexp(t, `(?s)State +not hot, but heavy by bytes\n.*Size +1.0MiB; 150MiB read in the last 1h`, succeeds(t, "explain", "catalogue"))
	require.NotContains(t, succeeds(t, "explain", "viral"), "Advice")
	report(t, api, "web", &pb.Access{Key: "viral", Writes: 5000})
	require.Regexp(t, `(?s)Writes +5000 in the last 1h.*Advice +Each write drops every copy`, succeeds(t, "explain", "viral"))
	require.Equal(t, true, decoded[object](t, "explain", "viral")["written_too_often"])
}

func TestTopShowsLimitsAndRefusals(t *testing.T) {
	cluster := useCluster(t, 1, nodetest.Rules("shop",
		detector.Rule{Key: "search", Threshold: 5, Window: time.Minute, Hold: time.Hour, Limit: detector.Limit{Count: 5, Per: time.Minute}}))
	c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
	require.NoError(t, err)
	defer c.Close()
	succeeds(t, "pin", "--app", "shop", "free")
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		for range 100 {
			c.Allow("search")
		}
		require.Regexp(check, `LIMIT +REFUSED/S +KEY\n.* 5/m +[1-9]\d* +search\n.* - +- +free\n`, succeeds(t, "top"))
		require.Regexp(check, `Limit +5/m; now admits .* and refuses [1-9]`, succeeds(t, "explain", "search"))
		hot := decoded[[]object](t, "top")
		require.Positive(check, hot[0]["refused_rate"])
		require.NotContains(check, hot[1], "limit")
	}, patience, 10*poll)
}
