package metrics_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/internal/hub"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func scrape(t *testing.T, n *node.Node) string {
	t.Helper()
	response, err := http.Get("http://" + n.HTTPAddr() + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

func awaitLine(t *testing.T, n *node.Node, line string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(scrape(t, n), "\n"+line+"\n") }, time.Minute, 50*time.Millisecond, line)
}

func report(t *testing.T, api pb.HotKeyServiceClient, app, key string, count uint64) {
	t.Helper()
	_, err := api.Report(t.Context(), &pb.ReportRequest{App: app, Accesses: []*pb.Access{{Key: key, Count: &count}}})
	require.NoError(t, err)
}

func TestEachNodeOfAProcessHasItsOwnFigures(t *testing.T) {
	cluster := nodetest.Start(t, 2)
	report(t, cluster.API(0), "shop", "session:secret", 1000)
	var both string
	for i := range 2 {
		awaitLine(t, cluster.Node(i), `hotkey_app_hot_keys{app="shop"} 1`)
		text := scrape(t, cluster.Node(i))
		require.Contains(t, text, fmt.Sprintf(`hotkey_node="node-%d"} 1`, i))
		both += text
	}
	require.Equal(t, 1, strings.Count(both, `hotkey_app_owned_hot_keys{app="shop"} 1`))
	require.Equal(t, 1, strings.Count(both, "hotkey_report_entries_total 1\n"))
	require.Equal(t, 2, strings.Count(both, "hotkey_nodes_missing 0\n"))
	require.NotContains(t, both, "secret")

	cluster.Kill(1)
	awaitLine(t, cluster.Node(0), "hotkey_nodes_missing 1")
	awaitLine(t, cluster.Node(0), "hotkey_node_ring_share_ratio 1")
}

func TestFloodOfAppNamesStaysWithinTheCap(t *testing.T) {
	cluster := nodetest.Start(t, 1)
	api := cluster.API(0)
	series := func() int { return strings.Count(scrape(t, cluster.Node(0)), "\nhotkey_app_hot_keys{") }
	for i := range 100 {
		report(t, api, fmt.Sprint("cold-", i), "k", 1)
	}
	require.Zero(t, series())

	for i := range hub.MaxApps + 100 {
		// Those past the cap are refused.
		_, _ = api.Report(t.Context(), &pb.ReportRequest{App: fmt.Sprint("hot-", i), Accesses: []*pb.Access{{Key: "k", Count: new(uint64(1000))}}})
	}
	require.Positive(t, series())
	require.LessOrEqual(t, series(), hub.MaxApps)
}
