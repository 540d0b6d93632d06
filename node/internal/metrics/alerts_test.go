package metrics_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/promcollector"
	"github.com/hotkey/hotkey/client/promcollector/tiercollector"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
	"github.com/hotkey/hotkey/node/nodetest"
)

const (
	alertsFile = "../../../deploy/alerts.yaml"
	alertTests = "testdata/alerts_test.yaml"
	manualFile = "../../../docs/metrics.md"
)

// everyMetric returns what Prometheus gets from a node and from a service that uses every collector.
func everyMetric(t *testing.T) string {
	cluster := nodetest.Start(t, 1)
	report(t, cluster.API(0), "shop", "k", 1000)

	c, err := client.New(client.Config{App: "shop", Standalone: true})
	require.NoError(t, err)
	defer c.Close()
	cache, err := client.NewCache(c, client.CacheConfig[int]{Load: func(context.Context, string) (int, error) { return 0, nil }})
	require.NoError(t, err)
	unused := redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }})
	defer unused.Close()
	tier, err := redistier.New[int](unused, redistier.Config{Namespace: "shop"})
	require.NoError(t, err)

	registry, service := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(promcollector.New(c), promcollector.ForCache("rows", cache), tiercollector.New("rows", tier))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(service, httptest.NewRequest(http.MethodGet, "/", nil))
	return scrape(t, cluster.Node(0)) + service.Body.String()
}

// found returns the distinct texts of a pattern's first group.
func found(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestAlertsAndManualNameTheRealMetrics(t *testing.T) {
	exposed := found(`# TYPE (hotkey_\w+)`, everyMetric(t))
	alerts, manual := read(t, alertsFile), read(t, manualFile)
	used := found(`\b(hotkey_\w+)`, alerts)
	require.Contains(t, used, "hotkey_nodes_missing")
	require.Subset(t, exposed, used)

	// The manual says once that each cache has its client's metrics under another prefix.
	exposed = slices.DeleteFunc(exposed, func(name string) bool { return strings.HasPrefix(name, "hotkey_cache_") })
	require.Equal(t, exposed, found("(?m)^\\| `(hotkey_\\w+)", manual))

	names := found(`alert: (\w+)`, alerts)
	require.Equal(t, names, found("(?m)^\\| `(Hotkey\\w+)", manual))
	require.Equal(t, names, found(`alertname="(\w+)`, read(t, alertTests)))
}

func TestPromtool(t *testing.T) {
	testtool.Find(t, "promtool")
	metrics := everyMetric(t)
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", alertsFile}, {"test", "rules", alertTests}} {
		promtool := exec.CommandContext(t.Context(), "promtool", args...)
		promtool.Stdin = strings.NewReader(metrics)
		output, err := promtool.CombinedOutput()
		require.NoError(t, err, "promtool %v: %s", args, output)
	}
}
