package auth_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestPrometheusScrapesASecuredClusterAsTheManualSays(t *testing.T) {
	t.Parallel()
	program := testtool.Find(t, "prometheus")
	// Like a node's real address, this one is not in its certificate.
	const unnamed = "127.0.0.2:0"
	probe, err := net.Listen("tcp", unnamed)
	if err != nil {
		t.Skip("skipped: this system has only one loopback address")
	}
	require.NoError(t, probe.Close())
	k := kit{t, t.TempDir()}
	require.NoError(t, trial.Write(k.dir, []string{"a.internal", "b.internal", "c.internal"}, nil))
	cluster := nodetest.Start(t, 3, k.secure, func(c *node.Config) { c.HTTP = unnamed })

	manual, err := os.ReadFile("../../../docs/security.md")
	require.NoError(t, err)
	config := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(manual))[1]
	for i := range 3 {
		config = strings.Replace(config, fmt.Sprintf("10.0.0.%d:7601", i+1), cluster.Node(i).HTTPAddr(), 1)
	}
	require.NotContains(t, config, "10.0.0.", "only this test's nodes are scraped")
	k.write("prometheus.yaml", "global: {scrape_interval: 2s}", strings.ReplaceAll(config, "/etc/hotkey", k.dir))

	address := freeport.Address(t)
	prometheus := exec.CommandContext(t.Context(), program, "--config.file", k.path("prometheus.yaml"), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	require.NoError(t, prometheus.Start())
	t.Cleanup(func() { _ = prometheus.Wait() })

	browser := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := browser.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape("sum(hotkey_node_serving)"))
		require.NoError(t, err)
		defer response.Body.Close()
		result, _ := io.ReadAll(response.Body)
		require.Contains(t, string(result), `,"3"]`)
	}, patience, 200*time.Millisecond)
}
