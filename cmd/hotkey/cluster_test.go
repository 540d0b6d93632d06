package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func awaitHot(t *testing.T, keys int, args ...string) (hot []object) {
	t.Helper()
	require.Eventually(t, func() bool {
		hot = decoded[[]object](t, append([]string{"top"}, args...)...)
		return len(hot) == keys
	}, patience, poll)
	return hot
}

func TestAnOmittedAppIsTheOnlyOne(t *testing.T) {
	useCluster(t, 1)
	require.Equal(t, "[]\n", succeeds(t, "top", "--json"))
	require.Contains(t, fails(t, "pin", "a"), "knows no app yet")

	succeeds(t, "pin", "--app", "shop", "a")
	succeeds(t, "top", "--app", "misspelt")
	require.Equal(t, "a", awaitHot(t, 1)[0]["key"])

	succeeds(t, "pin", "--app", "cart", "b")
	require.Contains(t, fails(t, "top"), "the cluster knows cart, shop")
	t.Setenv("HOTKEY_APP", "cart")
	require.Equal(t, "b", awaitHot(t, 1)[0]["key"])
}

func TestAnyNodeThatAnswersIsEnough(t *testing.T) {
	cluster, silent := useCluster(t, 1), silentAddress(t)
	require.Len(t, decoded[[]object](t, "members", "--nodes", silent+", "+cluster.Addrs()[0]), 1)
	require.Contains(t, fails(t, "members", "--nodes", silent), "cannot reach the cluster:\n  "+silent+": no answer in time")
	require.Contains(t, fails(t, "members", "--nodes", "http://"+silent), "is not HOST:PORT")
}

func TestKeysAreAnyBytes(t *testing.T) {
	useCluster(t, 1)
	t.Setenv("HOTKEY_APP", "shop")
	succeeds(t, "pin", "--", "\xff\x00", "\x1b[2J", "-a,b")
	hot := awaitHot(t, 3)
	require.Equal(t, []any{"\x1b[2J", "-a,b", "/wA="}, []any{hot[0]["key"], hot[1]["key"], hot[2]["key_bytes"]})
	for _, args := range [][]string{{"top"}, {"pin"}, {"explain", "\x1b[2J"}} {
		text := succeeds(t, args...)
		require.Contains(t, text, `"\x1b[2J"`)
		require.NotContains(t, text, "\x1b")
	}
	require.Equal(t, true, decoded[object](t, "explain", "\xff\x00")["hot"])
	require.Contains(t, fails(t, "explain", ""), "empty")
	require.Contains(t, fails(t, "pin", strings.Repeat("k", detector.MaxKeyLen+1)), "4096")
}

func TestTopTakesAnAnswerAboveFourMiB(t *testing.T) {
	api := useCluster(t, 1).API(0)
	for batch := range 3 {
		request := &pb.ReportRequest{App: "shop"}
		for i := range 500 {
			key := fmt.Sprintf("%04000d", 500*batch+i)
			request.Accesses = append(request.Accesses, &pb.Access{Key: key, Count: new(uint64(1000))})
		}
		_, err := api.Report(t.Context(), request)
		require.NoError(t, err)
	}
	awaitHot(t, 1500)
	require.Len(t, decoded[[]object](t, "top", "--limit", "2"), 2)
}

func TestPins(t *testing.T) {
	useCluster(t, 1)
	t.Setenv("HOTKEY_APP", "shop")
	require.JSONEq(t, `[{"app":"shop","key":"later","start":"2100-01-01T09:00:00Z","end":"2100-01-01T11:00:00Z"}]`,
		succeeds(t, "pin", "later", "--start", "2100-01-01T10:00:00+01:00", "--for", "2h", "--json"))
	succeeds(t, "pin", "tomorrow", "--start", "24h")
	succeeds(t, "pin", "now")
	require.Len(t, decoded[[]object](t, "pin"), 3)
	require.Equal(t, "now", awaitHot(t, 1)[0]["key"])

	require.Equal(t, "Removed 1 pin of app shop.\n", succeeds(t, "unpin", "now", "never"))
	awaitHot(t, 0)
	require.Contains(t, fails(t, "pin", "a", "--for", "0s"), "more than zero")
	require.Contains(t, fails(t, "pin", "a", "--start", "2100-01-01 10:00"), "with its zone")
	require.Contains(t, fails(t, "pin", "--for", "1h"), "need keys")
}

func TestRules(t *testing.T) {
	useCluster(t, 1)
	file := saved(t, "app: shop\nrules:\n- {prefix: '', threshold: 5}\n- {key: q, limit: 20/s}\n")
	require.Contains(t, fails(t, "rules", "apply", file, "--app", "cart"), "is for app shop, but --app is cart")
	require.Contains(t, succeeds(t, "rules", "apply", file), "Applied 2 changes. App shop is now at version 1.")

	got := succeeds(t, "rules", "get")
	require.Contains(t, succeeds(t, "rules", "apply", "--dry-run", saved(t, succeeds(t, "rules", "get", "--json"))), "0 changes")
	edited := saved(t, strings.Replace(got, "threshold: 5", "threshold: 6", 1))
	require.Equal(t, `- prefix "": threshold 5, window 10s, hold 1m, mode cache
+ prefix "": threshold 6, window 10s, hold 1m, mode cache
Dry run: 1 change. App shop stays at version 1.
`, succeeds(t, "rules", "apply", "--dry-run", edited))
	require.Equal(t, got, succeeds(t, "rules", "get"))

	require.EqualValues(t, 2, decoded[object](t, "rules", "apply", edited)["version"])
	require.Contains(t, fails(t, "rules", "apply", edited), "stale version")
	require.Contains(t, fails(t, "rules", "apply", saved(t, "app: shop\nrules:\n- key: a\n  window: 10\n")), "line 4: window")
	require.Contains(t, succeeds(t, "explain", "a"), `prefix "": threshold 6`)
}

func TestWatchOutlastsItsNode(t *testing.T) {
	cluster := useCluster(t, 3)
	t.Setenv("HOTKEY_APP", "shop")
	succeeds(t, "pin", "stays", "goes")
	awaitHot(t, 2, "--nodes", cluster.Addrs()[0])
	other := silentListener(t)
	watch := start(t, "watch", "--nodes", cluster.Addrs()[0]+","+other.Addr().String())
	watch.out.await(t, `SYNCED`)
	succeeds(t, "invalidate", "--prefix", "st")
	watch.out.await(t, `INVALIDATED +stays`)

	cluster.Kill(0)
	watch.err.await(t, "Reconnecting")
	cluster.WaitReady()
	t.Setenv("HOTKEY_NODES", cluster.Addrs()[0])
	succeeds(t, "unpin", "goes")
	succeeds(t, "pin", "comes")
	go forward(other, cluster.Addrs()[0])
	watch.out.await(t, `COOLED +goes`)
	watch.out.await(t, `HOT +comes`)
	watch.out.await(t, `(?s)SYNCED.*SYNCED`)
	watch.stop(t)

	require.Contains(t, fails(t, "watch", "--app", "no good"), "no good")
}

func TestMembersAndForget(t *testing.T) {
	cluster := useCluster(t, 3)
	require.Contains(t, fails(t, "forget", "node-2"), "is alive")
	cluster.Kill(2)
	cluster.WaitReady()
	t.Setenv("HOTKEY_NODES", cluster.Addrs()[0])

	live := decoded[[]object](t, "members")
	require.Len(t, live, 2)
	require.Equal(t, "node-0", live[0]["name"])
	require.InDelta(t, 1, live[0]["share"].(float64)+live[1]["share"].(float64), 1e-9)
	require.Equal(t, "missing", decoded[[]object](t, "members", "--missing")[2]["state"])
	require.Regexp(t, `(?s)node-2 +missing.*hotkey forget node-2.*keep their leases`, succeeds(t, "members"))

	succeeds(t, "forget", "node-2")
	require.Eventually(t, func() bool { return !strings.Contains(succeeds(t, "members"), "node-2") }, patience, poll)
}

func TestAMistypedAppIsPointedOut(t *testing.T) {
	useCluster(t, 1)
	succeeds(t, "pin", "--app", "shop", "a")
	for _, command := range []string{"unpin", "invalidate"} {
		require.Regexp(t, "app shpo has n.*; the cluster knows shop\n", fails(t, command, "--app", "shpo", "a"))
	}
	for _, args := range [][]string{
		{"top"}, {"pin"}, {"rules", "get"}, {"rules", "apply", "--dry-run", saved(t, "app: shpo\nrules: []")}, {"pin", "a"},
	} {
		p := start(t, append(args, "--app", "shpo")...)
		require.Zero(t, p.wait())
		require.Contains(t, p.err.String(), "the cluster knows shop.", args)
	}
}
