package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestReplayLosesNoCount(t *testing.T) {
	cluster := useCluster(t, 3, nodetest.Rules("shop", detector.Rule{Threshold: 200, Window: time.Hour}))
	var reads strings.Builder
	for i := range 199 {
		fmt.Fprintf(&reads, "busy\nbusy\nexact\nshort\nonce:%d\n", i)
	}
	reads.WriteString("exact\n")

	result := decoded[object](t, "replay", saved(t, reads.String()), "--clients", "4")
	require.EqualValues(t, 996, result["reads"])
	require.EqualValues(t, 0, result["dropped_reports"])
	require.Len(t, result["hot_keys"], 2)
	require.Greater(t, result["loads"], 996-result["local_reads"].(float64), "fills are loads")
	require.Equal(t, 996-result["loads"].(float64), result["loads_saved"])
	for _, address := range cluster.Addrs() {
		counts := object{}
		for _, k := range decoded[[]object](t, "top", "--nodes", address) {
			counts[k["key"].(string)] = k["count"]
		}
		require.Equal(t, object{"busy": 398.0, "exact": 200.0}, counts)
	}
}

func TestReplayOfBadInput(t *testing.T) {
	useCluster(t, 1)
	file := saved(t, "a\n"+strings.Repeat("k", detector.MaxKeyLen+1)+"\nb\n")
	skipping := start(t, "replay", file, "--skip-bad")
	require.Zero(t, skipping.wait(), &skipping.err)
	require.Contains(t, skipping.err.String(), "Skipped 1 bad line.")
	require.Regexp(t, `App +replay\nReads +2 in`, skipping.out.String())

	require.Contains(t, fails(t, "replay", file), "line 2")
	require.Contains(t, fails(t, "replay", file, "--clients", "0"), "--clients must be from 1")
	require.Contains(t, fails(t, "replay", file+"-absent"), "no such file")
}

func TestTunePrintsRulesThatApply(t *testing.T) {
	useCluster(t, 1)
	file := saved(t, "When;Page\n"+strings.Repeat("01/02/2024 12:00:00;p:1\n01/02/2024 12:00:01;p:1\n", 500))
	rules := succeeds(t, "tune", file, "--app", "shop", "--key-column", "page", "--time-column", "when", "--time-format", "dmy",
		"--thresholds", "10,5000", "--windows", "5s", "--hold", "2m", "--prefix", "p:")
	require.Contains(t, succeeds(t, "rules", "apply", saved(t, rules)), `+ prefix "p:": threshold 10, window 5s, hold 2m`)
	require.Contains(t, fails(t, "tune", file, "--rate", "0"), "more than zero")
}
