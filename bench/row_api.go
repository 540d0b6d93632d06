package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// apiRow times the JSON API and the commands that look at hot keys, each beside its gRPC call, and a scrape.
func apiRow(b *bench) {
	cluster := b.StartCluster(clusterSize, longRule, "--max-hot-keys", fmt.Sprint(2*detector.DefaultMaxHot))
	for _, count := range size(b, []int{1000, 10_000}, []int{30}) {
		var hot []string
		for id := range count {
			hot = append(hot, keys.Name(id))
		}
		cluster.Heat(hot...)
		b.Await("the keys to be hot", func() bool { return len(cluster.HotKeys()) == count })
		timeListing(b, cluster, count)
		timeReport(b, cluster, hot)
	}
	timeExplain(b, cluster)
	for _, apps := range size(b, []int{20, 200}, []int{3}) {
		timeScrape(b, cluster.Nodes[0], apps)
	}
}

func timeListing(b *bench, cluster *rig.Cluster, hot int) {
	node := cluster.Nodes[0]
	for _, limit := range []int{20, hot} {
		request := &pb.ListHotKeysRequest{App: rig.App, Limit: uint32(limit)}
		which := fmt.Sprintf("%s of %s hot keys", report.Count(limit), report.Count(hot))
		b.timeBeside(
			task{"the gRPC call", func() {
				answer, err := node.API.ListHotKeys(b.Context(), request)
				require.NoError(b, err)
				require.Len(b, answer.GetKeys(), limit)
			}},
			task{"`ListHotKeys` as JSON, " + which, checkedPost(b, node, "ListHotKeys", request, keys.Prefix, limit)},
			task{"`hotkey top`, " + which, func() { requireCount(b, cluster.Hotkey("top", "--limit", fmt.Sprint(limit)), keys.Prefix, limit) }},
		)
	}
}

func timeReport(b *bench, cluster *rig.Cluster, names []string) {
	node, request := cluster.Nodes[0], &pb.ReportRequest{App: rig.App}
	for _, name := range names {
		request.Accesses = append(request.Accesses, &pb.Access{Key: name, Count: new(uint64(2))})
	}
	b.timeBeside(
		task{"the gRPC call", func() {
			answer, err := node.API.Report(b.Context(), request)
			require.NoError(b, err)
			require.Zero(b, answer.GetDropped())
		}},
		task{"`Report` as JSON, " + report.Count(len(names)) + " keys", checkedPost(b, node, "Report", request, `"dropped":0`, 1)},
	)
}

func timeExplain(b *bench, cluster *rig.Cluster) {
	node, request := cluster.Nodes[0], &pb.ExplainRequest{App: rig.App, Key: keys.Name(0)}
	b.timeBeside(
		task{"the gRPC call", func() { require.Positive(b, cluster.Count(request.GetKey())) }},
		task{"`Explain` as JSON", checkedPost(b, node, "Explain", request, request.GetKey(), 1)},
	)
	b.timeBeside(startOnly(b), task{"`hotkey explain`", func() { requireCount(b, cluster.Hotkey("explain", request.GetKey()), request.GetKey(), 1) }})
}

// startOnly is the floor of any command.
func startOnly(b *bench) task {
	return task{"floor: `hotkey version`", func() { require.NotEmpty(b, b.Hotkey("version")) }}
}

// timeScrape gives the node so many apps with a hot key, each of which has series of its own.
func timeScrape(b *bench, node *rig.Node, apps int) {
	for i := range apps - 1 {
		access := &pb.Access{Key: keys.Name(i), Count: new(uint64(detector.DefaultThreshold))}
		_, err := node.API.Report(b.Context(), &pb.ReportRequest{App: fmt.Sprint("app-", i), Accesses: []*pb.Access{access}})
		require.NoError(b, err)
	}
	const series = "\nhotkey_app_hot_keys{"
	var page []byte
	url := "http://" + node.HTTP + "/metrics"
	b.Await("the apps' series", func() bool {
		page = fetch(b, http.MethodGet, url, nil)
		return bytes.Count(page, []byte(series)) == apps
	})
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) }))
	defer bare.Close()
	scrape := func(url string) func() {
		return func() { requireCount(b, fetch(b, http.MethodGet, url, nil), series, apps) }
	}
	b.timeBeside(task{"floor: the same page from memory", scrape(bare.URL)}, task{fmt.Sprintf("A scrape of the metrics, %d apps", apps), scrape(url)})
}

// checkedPost returns a JSON call whose answer must hold a text so many times. It is not decoded, which is the caller's cost.
func checkedPost(b *bench, node *rig.Node, method string, request proto.Message, text string, times int) func() {
	body, err := protojson.Marshal(request)
	require.NoError(b, err)
	return func() {
		requireCount(b, fetch(b, http.MethodPost, "http://"+node.HTTP+"/api/"+method, body), text, times)
	}
}

func fetch(b *bench, method, url string, body []byte) []byte {
	request, err := http.NewRequestWithContext(b.Context(), method, url, bytes.NewReader(body))
	require.NoError(b, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	require.Equal(b, http.StatusOK, response.StatusCode, "%.200s", answer)
	return answer
}

func requireCount(b *bench, output []byte, text string, times int) {
	require.Equal(b, times, bytes.Count(output, []byte(text)), "%q in %.200s", text, output)
}
