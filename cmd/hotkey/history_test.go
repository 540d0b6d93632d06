package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// lasting keeps counts and hot keys for longer than any test runs. Keys under brief: cool within two seconds.
var lasting = nodetest.Rules("shop",
	detector.Rule{Threshold: 100, Window: time.Hour, Hold: time.Hour},
	detector.Rule{Prefix: "brief:", Threshold: 100, Window: time.Second, Hold: time.Second},
)

func reads(key string, count uint64) *pb.Access { return &pb.Access{Key: key, Count: &count} }

// report sends accesses in the name of a client of the app shop.
func report(t *testing.T, api pb.HotKeyServiceClient, client string, accesses ...*pb.Access) {
	t.Helper()
	answer, err := api.Report(t.Context(), &pb.ReportRequest{App: "shop", Client: client, Accesses: accesses})
	require.NoError(t, err)
	require.Zero(t, answer.GetDropped())
}

// awaitList runs a command with --json until its array passes a check.
func awaitList(t *testing.T, check func(t *assert.CollectT, list []object), args ...string) (list []object) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		p := start(t, append(args, "--json")...)
		require.Zero(c, p.wait(), &p.err)
		list = nil
		require.NoError(c, json.Unmarshal([]byte(p.out.String()), &list))
		check(c, list)
	}, patience, 10*poll)
	return list
}

func TestHistoryTellsOfAnIncidentAfterwards(t *testing.T) {
	cluster := useCluster(t, 3, lasting)
	require.Equal(t, "[]\n", succeeds(t, "history", "--app", "shop", "--json"))
	began := time.Now().Add(-time.Second)
	report(t, cluster.API(0), "web-1", reads("brief:sale", 900), &pb.Access{Key: "stock", Writes: 2400})

	incident := func(t *assert.CollectT, list []object) {
		require.Len(t, list, 1)
		require.NotNil(t, list[0]["end"])
		require.Subset(t, list[0], object{"key": "brief:sale", "reads": 900.0, "reached": []any{"reads"}})
		require.InDelta(t, 900, list[0]["peak_rate"], 450, "a report may be spread over two seconds")
		require.Equal(t, []any{object{"name": "web-1", "reads": 900.0, "writes": 0.0}}, list[0]["clients"])
	}
	started, err := time.Parse(time.RFC3339, awaitList(t, incident, "history", "brief:sale")[0]["start"].(string))
	require.NoError(t, err)
	require.WithinRange(t, started, began, time.Now())
	awaitList(t, func(t *assert.CollectT, list []object) {
		require.Len(t, list, 1)
		require.Subset(t, list[0], object{"key": "stock", "end": nil, "writes": 2400.0})
	}, "history", "--contains", "toc")
	text := succeeds(t, "history")
	require.Regexp(t, `s +\d+ reads/s +[▁-█]+ +900 +0 +web-1 100% +brief:sale\n`, text)
	require.Regexp(t, `s so far +[\d,]+ writes/s .* 2,400 +web-1 100% +stock\n`, text)
	require.Equal(t, "[]\n", succeeds(t, "history", "--json", "--until", began.Format(time.RFC3339)))
	awaitList(t, func(t *assert.CollectT, list []object) { require.Empty(t, list) }, "history", "--since", "0s", "brief:sale")

	for i := range 3 {
		cluster.Stop(i)
	}
	for i := range 3 {
		cluster.Restart(i)
	}
	cluster.WaitReady()
	awaitList(t, incident, "history", "brief:sale")

	cluster.Kill(2)
	cluster.WaitReady()
	p := start(t, "history", "brief:sale")
	require.Zero(t, p.wait())
	require.Regexp(t, `(?s)^Key +brief:sale\n.*Reads +900, .*100% +900 +0 +web-1\n$`, p.out.String())
	require.Contains(t, p.err.String(), "No answer from node-2.")
}

func TestHistorySaysThatStoringIsOff(t *testing.T) {
	report(t, useCluster(t, 1, lasting, func(c *node.Config) { c.NoHistory = true }).API(0), "web", reads("running", 100))
	awaitList(t, ranked(1, "running"), "history")
	p := start(t, "history", "other")
	require.Zero(t, p.wait())
	require.Empty(t, p.out.String())
	require.Regexp(t, `(?s)^App shop has no such episode since .*store no history.*node-0: history is switched off`, p.err.String())
}

func TestHistoryReadsEveryPage(t *testing.T) {
	const episodes = maxEpisodesInPage + 200
	var accesses []*pb.Access
	for i := range episodes {
		accesses = append(accesses, reads(fmt.Sprint("k", i), 100))
	}
	report(t, useCluster(t, 1, lasting).API(0), "web", accesses...)
	keys := map[any]bool{}
	for _, e := range awaitList(t, func(t *assert.CollectT, list []object) { require.Equal(t, episodes, len(list)) }, "history") {
		keys[e["key"]] = true
	}
	require.Len(t, keys, episodes)

	for limit, want := range map[string]int{"": episodesInTable, "1100": 1100, "1200": episodes, "0": episodes} {
		t.Setenv("HOTKEY_LIMIT", limit)
		p := start(t, "history")
		require.Zero(t, p.wait())
		require.Equal(t, 1+want, strings.Count(p.out.String(), "\n"))
		require.Equal(t, want < episodes, strings.Contains(p.err.String(), "There are earlier episodes"))
	}
}

func TestHistoryTakesAgesAndTimes(t *testing.T) {
	for text, age := range map[string]time.Duration{"90m": 90 * time.Minute, "-1h": time.Hour, "7d": 168 * time.Hour} {
		var p past
		before := time.Now()
		require.NoError(t, p.UnmarshalText([]byte(text)))
		require.WithinRange(t, time.Time(p).Add(age), before, time.Now())
	}
	for _, text := range []string{"24", "d", "1.5d", "yesterday", "2030-11-29 08:55"} {
		require.Contains(t, fails(t, "history", "--since", text), "neither an age")
	}
	require.Contains(t, fails(t, "history", "--until", "2d"), "--until must be later than --since")
	require.Contains(t, fails(t, "history", ""), "empty")
	require.Contains(t, fails(t, "history", "--contains", "\xff"), "not UTF-8")
}

func TestAnEpisodeInDetail(t *testing.T) {
	at := time.Date(2030, 11, 29, 8, 55, 3, 0, time.Local)
	e := episode{
		jsonKey: jsonKey{Key: "a b"}, Start: at, End: new(at.Add(64 * time.Second)), Reached: []string{"reads", "bytes"},
		Reads: 20_000, PeakRate: 9800, LocalReads: 19_000, Bytes: 20_000 << 20, PeakByteRate: 9800 << 20, Size: 1 << 20, Admitted: 5, Refused: 7,
		Clients: []clientCount{{"web-4", 15_000, 0}, {"\x1b[2J", 5000, 0}},
		Rule:    &rule{selector: `prefix "a"`, Threshold: 1000, Window: duration(time.Second), Hold: duration(time.Minute), Mode: "cache"},
		Curve:   curve{Start: at.Add(-time.Second), Step: duration(13 * time.Second), Reads: []float32{10, 900, 400, 0, 0}},
	}
	require.Equal(t, `Key      "a b"
When     Nov 29 08:55:03 `+at.Format("MST")+`, to Nov 29 08:56:07 (1m4s)
Why      it reached the threshold for reads and bytes
Rule     prefix "a": threshold 1000, window 1s, hold 1m, mode cache
Reads    20,000, at most 9,800 a second
         08:55:02 ▂█▅▁▁ 08:56:07
Local    95% of the reads were served from clients' memory
Bytes    20GiB read, at most 9.6GiB a second
Size     1.0MiB at most
Limit    5 admitted, 7 refused
Clients  SHARE  READS   WRITES  NAME
         75%    15,000  0       web-4
         25%    5,000   0       "\x1b[2J"
`, e.detail())
}
