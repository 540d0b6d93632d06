package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/testtool"
	"github.com/hotkey/hotkey/internal/wire"
)

const freePort = "127.0.0.1:0"

func serveOnFreePorts(t *testing.T) {
	for _, name := range []string{"HOTKEY_LISTEN", "HOTKEY_GOSSIP", "HOTKEY_HTTP"} {
		t.Setenv(name, freePort)
	}
	t.Setenv("HOTKEY_MEMORY", "8MiB")
	t.Chdir(t.TempDir())
}

func TestServeKeepsItsPinsAcrossARestart(t *testing.T) {
	serveOnFreePorts(t)
	t.Setenv("HOTKEY_EXPECT", "")
	serve := func() *process {
		p := start(t, "serve", "--log-format", "json", "--initial-rules", saved(t, "app: shop\nrules: [{key: a, threshold: 7}]"))
		t.Setenv("HOTKEY_NODES", p.err.await(t, `"grpc":"(.*?)"`)[1])
		p.err.await(t, `"serving":true`)
		return p
	}
	first := serve()
	require.EqualValues(t, 7, decoded[object](t, "explain", "a")["threshold"])
	succeeds(t, "pin", "a")
	require.Contains(t, fails(t, "serve"), "hotkey-data")
	first.stop(t)

	second := serve()
	awaitHot(t, 1)
	second.stop(t)
}

func TestServeRefusesBadSettings(t *testing.T) {
	serveOnFreePorts(t)
	rules := saved(t, "app: shop\nrules: []")
	for want, args := range map[string][]string{
		"are both for app shop":       {"--initial-rules", rules, "--initial-rules", rules},
		"line 2: treshold":            {"--initial-rules", saved(t, "app: shop\nrules: [{key: a, treshold: 1}]")},
		"address already in use":      {"--listen", silentAddress(t)},
		"not a size":                  {"--memory", "lots"},
		"at least 4 MiB":              {"--history-size", "1MiB"},
		"--no-history stores nothing": {"--history-keep", "0s"},
		"at least 1 MiB":              {"--memory", "256"},
		"--log-level":                 {"--log-level", "loud"},
	} {
		require.Contains(t, fails(t, append([]string{"serve"}, args...)...), want)
	}
}

func TestAnyHostNameGivesANodeName(t *testing.T) {
	require.Equal(t, "Zo-s-Mac.local", nodeName("Zoë’s Mac.local"))
	for _, host := range []string{"", "-_", "机器", strings.Repeat("a", 255)} {
		require.NoError(t, wire.CheckName("node", nodeName(host)))
	}
}

func TestDevRemovesItsData(t *testing.T) {
	data := t.TempDir()
	t.Setenv("TMPDIR", data)
	require.Contains(t, succeeds(t, "dev", "--base-port", "0", "--stop-after", "1ms"), "Dashboard: http://127.0.0.1:")
	left, err := os.ReadDir(data)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestTheGrpcurlLinesOfDevWork(t *testing.T) {
	testtool.Find(t, "grpcurl")
	dev := start(t, "dev", "--base-port", "0")
	lines := dev.out.await(t, `(grpcurl .*/Report)\n +(grpcurl .*/Watch)\n`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	said, err := exec.CommandContext(ctx, "sh", "-c", lines[1]).CombinedOutput()
	require.NoError(t, err, "%s", said)
	var events output
	watch := exec.CommandContext(ctx, "sh", "-c", "exec "+lines[2])
	watch.Stdout, watch.Stderr = &events, &events
	require.NoError(t, watch.Start())
	events.await(t, `"EVENT_TYPE_HOT",\s+"key": "product:42"`)
	events.await(t, `EVENT_TYPE_SYNCED`)
	cancel()
	require.Error(t, watch.Wait(), "the stream stays open until grpcurl is killed")
	dev.stop(t)
}

func TestProfilesAreOptInAndLeaveOutTheCommandLine(t *testing.T) {
	require.Nil(t, (&serveCmd{}).profiles())
	profiles := (&serveCmd{Pprof: true}).profiles().ServeHTTP
	require.HTTPSuccess(t, profiles, "GET", "/debug/pprof/goroutine", nil)
	require.HTTPStatusCode(t, profiles, "GET", "/debug/pprof/cmdline", nil, 404)
}

func TestDevKeepsItsClusterNameSoThatClientsComeBack(t *testing.T) {
	dev := &devCmd{BasePort: 7401}
	require.Equal(t, dev.cluster(), (&devCmd{Data: "kept"}).cluster())
}
