package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Keys stay hot for longer than any test, except those that begin with "brief".
var episodeRules = nodetest.Rules(app,
	detector.Rule{Window: 10 * time.Minute, Hold: time.Hour},
	detector.Rule{Prefix: "brief", Window: detector.MinWindow, Hold: time.Millisecond},
)

func reportAs(t *testing.T, api pb.HotKeyServiceClient, client string, accesses ...*pb.Access) {
	t.Helper()
	response, err := api.Report(t.Context(), &pb.ReportRequest{App: app, Client: client, Accesses: accesses})
	require.NoError(t, err)
	require.Zero(t, response.GetDropped())
}

func reads(key string, count uint64) *pb.Access { return &pb.Access{Key: key, Count: &count} }

// awaitEpisodes waits until the app has n episodes, and all pass the check.
func awaitEpisodes(t *testing.T, api pb.HotKeyServiceClient, n int, check func(*pb.Episode) bool) (episodes []*pb.Episode) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		list, err := api.ListEpisodes(t.Context(), &pb.ListEpisodesRequest{App: app, PageSize: 1000})
		require.NoError(c, err)
		require.Len(c, list.GetEpisodes(), n)
		for _, e := range list.GetEpisodes() {
			require.True(c, check(e), "%v", e)
		}
		episodes = list.GetEpisodes()
	}, patience, 20*time.Millisecond)
	return episodes
}

func ended(e *pb.Episode) bool { return e.GetEnd() != nil }

// awaitStored waits until a text is in the history files of these nodes.
func awaitStored(t *testing.T, c *nodetest.Cluster, text string, nodes ...int) {
	t.Helper()
	for _, i := range nodes {
		eventually(t, text+" is stored", func() bool {
			file, _ := os.ReadFile(filepath.Join(c.DataDir(i), "history.db"))
			return strings.Contains(string(file), text)
		})
	}
}

func TestAnEpisodeOutlastsItsOwnerAndARestartOfAll(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3, episodeRules)
	before := time.Now().Truncate(time.Millisecond)
	reportAs(t, c.API(0), "web-1", reads("sale", 5000))
	start := awaitEpisodes(t, c.API(1), 1, func(e *pb.Episode) bool { return !ended(e) })[0].GetStart().AsTime()
	require.WithinRange(t, start, before, time.Now())

	// Each step reads as a client of its own, whose name shows when it has been stored.
	total := uint64(5000)
	goesOn := func(client string, nodes ...int) {
		t.Helper()
		c.WaitReady()
		reportAs(t, c.API(nodes[0]), client, reads("sale", 1000))
		total += 1000
		awaitStored(t, c, client, nodes...)
		for _, i := range nodes {
			api := c.API(i)
			e := awaitEpisodes(t, api, 1, func(e *pb.Episode) bool { return e.GetReads() == total && !ended(e) })[0]
			require.Equal(t, start, e.GetStart().AsTime())
			require.Equal(t, "web-1", e.GetClients()[0].GetName())

			eventually(t, "the key is hot", func() bool { return hotCounts(t, api)["sale"] > 0 })
			age := time.Since(start)
			explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "sale"})
			require.NoError(t, err)
			require.GreaterOrEqual(t, explained.GetKey().GetHotFor().AsDuration(), age)
			eventually(t, "the event has the time of the start", func() bool {
				events, _ := api.ListEvents(t.Context(), &pb.ListEventsRequest{App: app})
				return len(events.GetEvents()) == 1 && events.GetEvents()[0].GetTime().AsTime().Equal(start)
			})
		}
	}
	goesOn("at-first", 0, 1, 2)

	explained, err := c.API(0).Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "sale"})
	require.NoError(t, err)
	owner := slices.Index([]string{"node-0", "node-1", "node-2"}, explained.GetKey().GetOwner())
	c.Kill(owner)
	goesOn("after-a-kill", (owner+1)%3, (owner+2)%3)
	c.Restart(owner)
	goesOn("after-its-restart", 0, 1, 2)

	for i := range 3 {
		c.Kill(i)
	}
	for i := range 3 {
		c.Restart(i)
	}
	goesOn("after-a-restart-of-all", 0, 1, 2)
}

func TestTheHistoryOutlastsEveryDisk(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 2)
	_, err := c.API(0).ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "cart"})
	require.NoError(t, err)
	reportAs(t, c.API(0), "web-1", reads("sale", 5000))
	awaitStored(t, c, "web-1", 0, 1)
	for i, content := range []string{"", "not a database"} {
		c.Stop(i)
		require.NoError(t, os.Remove(filepath.Join(c.DataDir(i), "history.db")))
		if content != "" {
			require.NoError(t, os.WriteFile(filepath.Join(c.DataDir(i), "history.db"), []byte(content), 0o600))
		}
		c.Restart(i)
		c.WaitReady()
		awaitStored(t, c, "web-1", i)
	}
	require.FileExists(t, filepath.Join(c.DataDir(1), "history.db.damaged"))
	c.Stop(0)
	c.Stop(1)
	c.Restart(1)
	c.WaitReady()
	awaitEpisodes(t, c.API(1), 1, func(e *pb.Episode) bool { return e.GetReads() == 5000 })
	apps, err := c.API(1).ListApps(t.Context(), &pb.ListAppsRequest{})
	require.NoError(t, err)
	require.Equal(t, []string{"cart", app}, apps.GetApps())
}

func TestAnOwnerWithNoHistoryGoesOnWithTheEpisodeThatOthersStored(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 2, episodeRules)
	reportAs(t, c.API(0), "web-1", reads("sale", 5000))
	awaitStored(t, c, "web-1", 0, 1)
	start := awaitEpisodes(t, c.API(0), 1, func(e *pb.Episode) bool { return !ended(e) })[0].GetStart().AsTime()
	explained, err := c.API(0).Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "sale"})
	require.NoError(t, err)
	owner := slices.Index([]string{"node-0", "node-1"}, explained.GetKey().GetOwner())

	c.Kill(1 - owner)
	c.Kill(owner)
	require.NoError(t, os.Remove(filepath.Join(c.DataDir(owner), "history.db")))
	c.Restart(1 - owner)
	c.Restart(owner)
	c.WaitReady()
	awaitStored(t, c, "web-1", owner)
	reportAs(t, c.API(owner), "web-2", reads("sale", 1000))
	e := awaitEpisodes(t, c.API(owner), 1, func(e *pb.Episode) bool { return e.GetReads() == 6000 })[0]
	require.Equal(t, start, e.GetStart().AsTime())
}

func TestListEpisodesPagesAndSearches(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 2, episodeRules)
	api := c.API(0)
	for i := range 20 {
		reportAs(t, api, "", reads(fmt.Sprint("brief:", i), 1000))
	}
	all := awaitEpisodes(t, api, 20, ended)
	require.Equal(t, "127.0.0.1", all[0].GetClients()[0].GetName())
	reportAs(t, api, "", reads("running", 1000))

	find := func(request *pb.ListEpisodesRequest) (keys []string) {
		for request.App, request.PageSize = app, 3; ; {
			page, err := c.API(1).ListEpisodes(t.Context(), request)
			require.NoError(t, err)
			require.LessOrEqual(t, len(page.GetEpisodes()), 3)
			for _, e := range page.GetEpisodes() {
				keys = append(keys, e.GetKey())
			}
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return keys
			}
		}
	}
	want := []string{"running"}
	for _, e := range all {
		want = append(want, e.GetKey())
	}
	require.Equal(t, want, find(&pb.ListEpisodesRequest{}))
	require.Equal(t, []string{"brief:1"}, find(&pb.ListEpisodesRequest{Key: "brief:1"}))
	require.Len(t, find(&pb.ListEpisodesRequest{Contains: "f:1"}), 11)
	require.Equal(t, want[:1], find(&pb.ListEpisodesRequest{Since: timestamppb.New(time.Now().Add(time.Hour))}))
	require.Equal(t, want[1:], find(&pb.ListEpisodesRequest{Until: timestamppb.New(all[0].GetStart().AsTime().Add(time.Millisecond))}))

	_, err := api.ListEpisodes(t.Context(), &pb.ListEpisodesRequest{App: app, PageToken: "2"})
	requireStatus(t, err, codes.InvalidArgument, "page_token")
	other, err := api.ListEpisodes(t.Context(), &pb.ListEpisodesRequest{App: "cart"})
	require.NoError(t, err)
	require.Empty(t, other.GetEpisodes())
}

func TestDetectionGoesOnWithoutAHistory(t *testing.T) {
	t.Parallel()
	for why, option := range map[string]nodetest.Option{
		"history is switched off": func(c *node.Config) { c.NoHistory = true },
		"its file cannot be written; see the node's log": func(c *node.Config) {
			require.NoError(t, os.Mkdir(filepath.Join(c.DataDir, "history.db"), 0o700))
		},
	} {
		c := nodetest.Start(t, 1, episodeRules, option)
		api := c.API(0)
		reportAs(t, api, "", reads("secret", 1000))
		require.Contains(t, hotCounts(t, api), "secret")
		eventually(t, "the running episode is listed, with the reason", func() bool {
			list, _ := api.ListEpisodes(t.Context(), &pb.ListEpisodesRequest{App: app})
			return len(list.GetEpisodes()) == 1 && slices.Equal(list.GetNotStoring(), []string{"node-0: " + why})
		})
		c.Stop(0)
		require.NoFileExists(t, filepath.Join(c.DataDir(0), "history.db"))
	}
}

func TestABurstStaysOnTopOnceItHasLeftItsWindow(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 2, nodetest.Rules(app,
		detector.Rule{Window: detector.MinWindow, Hold: time.Hour}, detector.Rule{Key: "busy", Window: time.Hour}))
	api := c.API(0)
	// The keys that should lose come first in the alphabet.
	reportAs(t, api, "", reads("a", 1000), &pb.Access{Key: "busy", Count: proto.Uint64(1000), Writes: 5, Size: 100},
		&pb.Access{Key: "less", Count: proto.Uint64(100), Writes: 1200, Size: 1 << 20},
		&pb.Access{Key: "most", Count: proto.Uint64(150), Writes: 2400, Size: 1 << 20})
	for _, by := range []pb.Measure{pb.Measure_MEASURE_WRITES, pb.Measure_MEASURE_BYTES} {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			list, err := api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: app, By: by, Limit: 3})
			require.NoError(c, err)
			var keys []string
			for _, k := range list.GetKeys() {
				keys = append(keys, k.GetKey())
			}
			require.Equal(c, []string{"most", "less", "busy"}, keys)
			require.Zero(c, list.GetKeys()[0].GetWrites()+list.GetKeys()[0].GetBytes()+list.GetKeys()[1].GetWrites()+list.GetKeys()[1].GetBytes())
		}, patience, 20*time.Millisecond)
	}
	explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "most"})
	require.NoError(t, err)
	require.Contains(t, explained.GetReason(), "heavy by writes, as it reached the threshold of 1000 within its rule's hold")
}

func TestKeysRankByTheRateOfEachMeasure(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 2, nodetest.Rules(app,
		detector.Rule{Window: 10 * time.Minute}, detector.Rule{Prefix: "idle", Window: 24 * time.Hour}))
	api := c.API(0)
	reportAs(t, api, "web-1", reads("viral", 5000), reads("idle", 50_000),
		&pb.Access{Key: "stock", Writes: 2400}, &pb.Access{Key: "image", Count: proto.Uint64(150), Size: 1 << 20})
	top := func(by pb.Measure, limit uint32) (list *pb.ListHotKeysResponse) {
		eventually(t, "this node has heard of the hot keys", func() bool {
			list, _ = api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: app, By: by, Limit: limit})
			return list.GetHotCount() == 2
		})
		require.EqualValues(t, 2, list.GetHeavyCount())
		return list
	}
	require.Equal(t, "viral", top(pb.Measure_MEASURE_UNSPECIFIED, 1).GetKeys()[0].GetKey())
	require.Len(t, top(pb.Measure_MEASURE_UNSPECIFIED, 0).GetKeys(), 2)
	require.Len(t, top(pb.Measure_MEASURE_READS, 0).GetKeys(), 4)
	stock, image := top(pb.Measure_MEASURE_WRITES, 1).GetKeys()[0], top(pb.Measure_MEASURE_BYTES, 1).GetKeys()[0]
	require.Equal(t, []any{"stock", uint64(0), uint64(2400), false}, []any{stock.GetKey(), stock.GetCount(), stock.GetWrites(), stock.GetHot()})
	require.Equal(t, []any{"image", uint64(150 << 20), uint32(1 << 20), false}, []any{image.GetKey(), image.GetBytes(), image.GetSize(), image.GetHot()})
	_, err := api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: app, By: 9})
	requireStatus(t, err, codes.InvalidArgument, "by is 9")

	explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "stock"})
	require.NoError(t, err)
	owner := slices.Index([]string{"node-0", "node-1"}, explained.GetKey().GetOwner())
	awaitMetric(t, c.Node(owner), `hotkey_app_threshold_ratio{app="shop",measure="writes"} 2.4`)

	// Every node tells the same of how a key turned hot.
	for i := range 2 {
		var event *pb.WatchResponse
		stream, err := c.API(i).Watch(bounded(t), &pb.WatchRequest{App: app})
		for err == nil && event.GetKey() != "viral" {
			event, err = stream.Recv()
		}
		require.NoError(t, err)
		require.InEpsilon(t, 5000, event.GetRate(), 0.01)
		require.EqualValues(t, 1000, event.GetThreshold())
		require.Equal(t, "web-1", event.GetClients()[0].GetName())
	}
	eventually(t, "the totals show the hot keys", func() bool {
		list, _ := api.ListTotals(t.Context(), &pb.ListTotalsRequest{App: app})
		return slices.ContainsFunc(list.GetTotals(), func(p *pb.Totals) bool { return p.GetHotKeys() == 2 })
	})
}
