package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/redisproxy"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

const redisPassword = "open-sesame"

// runningProxy is hotkey proxy, and a client of it.
type runningProxy struct {
	*process
	rdb  *redis.Client
	http string
}

func startProxy(t *testing.T, server *redistest.Server, args ...string) runningProxy {
	p := start(t, append([]string{"proxy", "--redis", "redis://" + server.Addr(), "--listen", freePort, "--http", freePort}, args...)...)
	rdb := redis.NewClient(&redis.Options{Addr: p.err.await(t, `proxy is listening" address=(\S+)`)[1], MaxRetries: -1, ReadTimeout: patience})
	t.Cleanup(func() { rdb.Close() })
	return runningProxy{p, rdb, p.err.await(t, `probes" http=(\S+)`)[1]}
}

func (p runningProxy) get(t require.TestingT, path string) string {
	response, err := http.Get("http://" + p.http + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return fmt.Sprintf("%d\n%s", response.StatusCode, body)
}

func TestProxyServesWithTheClusterDownAndDrains(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := startProxy(t, server, "--nodes", silentAddress(t), "--cache", "a,b:", "--keep", "all", "--drain-timeout", "1m")
	ctx := t.Context()
	require.Equal(t, "200\nok\n", p.get(t, "/readyz"))
	require.NoError(t, p.rdb.Set(ctx, "a,b:1", "v", 0).Err())
	require.Equal(t, "v", p.rdb.Get(ctx, "a,b:1").Val())
	require.Contains(t, p.get(t, "/metrics"), "\nhotkey_proxy_misses_total 1\n")

	popped := make(chan []string)
	go func() { popped <- p.rdb.BLPop(ctx, 0, "jobs").Val() }()
	direct := server.Client()
	require.Eventually(t, func() bool { return strings.Contains(direct.Info(ctx, "clients").Val(), "blocked_clients:1") }, patience, poll)
	p.interrupt()
	require.Equal(t, "503\ndraining\n", p.get(t, "/readyz"))
	require.Equal(t, "200\nok\n", p.get(t, "/healthz"))
	require.NoError(t, direct.RPush(ctx, "jobs", "last").Err())
	require.Equal(t, []string{"jobs", "last"}, <-popped)
	require.Zero(t, p.wait(), &p.err)
}

func TestProxyCountsCachesAndOutlivesTheCluster(t *testing.T) {
	cluster := useCluster(t, 1)
	p := startProxy(t, redistest.Start(t), "--cache", "product:")
	ctx := t.Context()
	require.NoError(t, p.rdb.Set(ctx, "product:42", "old", 0).Err())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := p.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for range 500 {
				pipe.Get(ctx, "product:42")
			}
			return nil
		})
		require.NoError(c, err)
		require.Regexp(c, `\nhotkey_proxy_hits_total [1-9]`, p.get(c, "/metrics"))
		top := start(t, "top", "--app", "redis")
		top.wait()
		require.Contains(c, top.out.String(), "product:42")
	}, patience, poll)

	metrics := p.get(t, "/metrics")
	cluster.Kill(0)
	require.NoError(t, p.rdb.Set(ctx, "product:42", "new", 0).Err())
	require.Equal(t, "new", p.rdb.Get(ctx, "product:42").Val())
	require.Equal(t, "200\nok\n", p.get(t, "/readyz"))
	p.stop(t)

	t.Run("the manual and the alerts name its metrics", func(t *testing.T) {
		const alerts = "../../deploy/proxy-alerts.yaml"
		exposed := proxyMetricsIn(metrics)
		require.Equal(t, exposed, proxyMetricsIn(textOf(t, "../../docs/proxy.md")))
		require.Subset(t, exposed, proxyMetricsIn(textOf(t, alerts)))
		output, err := exec.Command(testtool.Find(t, "promtool"), "check", "rules", alerts).CombinedOutput()
		require.NoError(t, err, "%s", output)
	})
}

func proxyMetricsIn(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`hotkey_proxy_\w+`).FindAllString(text, -1))))
}

func textOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestProxyReadsItsURL(t *testing.T) {
	for url, want := range map[string]redisproxy.Config{
		"redis://a":                         {Redis: []string{"a:6379"}},
		"redis://u:p%40@[::1]:1/0?addr=b:2": {Redis: []string{"[::1]:1", "b:2"}, Username: "u", Password: "p@"},
		"rediss://:p@a:1":                   {Redis: []string{"a:1"}, Password: "p", RedisTLS: &tls.Config{}},
		"unix://:p@/run/redis.sock":         {Redis: []string{"unix:/run/redis.sock"}, Password: "p"},
		"redis://:s@a:1?master_name=m&username=u&password=p": {Redis: []string{"a:1"}, SentinelPassword: "s", Username: "u", Password: "p"},
	} {
		config, err := (&proxyRedisFlags{Redis: url}).config()
		require.NoError(t, err)
		require.Equal(t, want, config, url)
	}
}

func TestProxyRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	open := redistest.Start(t).Addr()
	url := "redis://:" + redisPassword + "@" + open
	for want, args := range map[string][]string{
		"percent-encode":         {"--redis", "redis://:/" + redisPassword + "@" + open},
		"not a URL":              {"--redis", open},
		"leave out the database": {"--redis", url + "/2"},
		"takes no options":       {"--redis", url + "?" + redisPassword},
		"begins with rediss://":  {"--redis", url, "--redis-tls-server-name", "localhost"},
		"not a range":            {"--redis", url, "--ports", "7380"},
		"or pass --insecure":     {"--redis", url, "--listen", "0.0.0.0:0"},
		"--http: listen":         {"--redis", url, "--http", open},
	} {
		complaint := fails(t, append([]string{"proxy", "--nodes", freeport.Address(t), "--listen", freePort}, args...)...)
		assert.Contains(t, complaint, want)
		assert.NotContains(t, complaint, redisPassword)
	}
}

func TestProxyHidesAPasswordFromPS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	if os.Getenv("AS_PROXY") != "" { // the test runs itself, with a command line of its own
		config, err := (&proxyRedisFlags{Redis: strings.TrimPrefix(os.Args[len(os.Args)-1], "--redis=")}).config()
		require.NoError(t, err)
		require.Equal(t, redisPassword, config.Password)
		require.Contains(t, textOf(t, "/proc/self/cmdline"), "--redis=xxx")
		require.NotContains(t, textOf(t, "/proc/self/cmdline"), redisPassword)
		return
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", "--", "--redis=redis://:"+redisPassword+"@a")
	child.Env = []string{"AS_PROXY=1"}
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}
