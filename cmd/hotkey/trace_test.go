package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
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
	require.Equal(t, 996-result["loads"].(float64), result["loads_saved"])
	for _, address := range cluster.Addrs() {
		counts := object{}
		for _, k := range decoded[[]object](t, "top", "--nodes", address) {
			counts[k["key"].(string)] = k["count"]
		}
		require.Equal(t, object{"busy": 398.0, "exact": 200.0}, counts)
	}
}

func TestReplayCountsFillsAsLoads(t *testing.T) {
	useCluster(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 200, Window: time.Hour}))
	// Only the last read makes the key hot, so no later read can share a fill.
	result := decoded[object](t, "replay", saved(t, strings.Repeat("a\n", 200)), "--clients", "4")
	require.Greater(t, result["loads"], 200.0)
	require.Negative(t, result["loads_saved"])
}

func TestKeepingAllSavesReadsOfColdKeys(t *testing.T) {
	useCluster(t, 1)
	file := saved(t, strings.Repeat("a\nb\n", 50))
	require.Subset(t, decoded[object](t, "replay", file, "--clients", "1"), object{"keep": "hot", "loads": 100.0})
	require.Less(t, decoded[object](t, "replay", file, "--clients", "1", "--rate", "200", "--keep", "all")["loads"], 100.0)

	report := decoded[object](t, "tune", file, "--clients", "1", "--rate", "100", "--keep", "all")
	require.Subset(t, report, object{"keep": "all", "keep_all": object{"saved_share": 0.98, "one_key_in": 1.0}})
	report = decoded[object](t, "tune", file, "--clients", "1", "--rate", "100", "--keep", "all", "--max-entries", "1")
	require.Less(t, report["keep_all"].(object)["saved_share"], 0.5, "at most one of the two keys fits")
	require.Contains(t, fails(t, "tune", file, "--max-entries", "0"), "more than zero")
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

func TestTuneTakesColumnsOfOperationsAndCounts(t *testing.T) {
	file := saved(t, "op_time,key,kind,n\n600000000,a,GET,40\n600000001,b,SET,1\n600000008,a,GET,2\n")
	require.Contains(t, fails(t, "tune", file), `--op-column "kind"`)
	report := decoded[object](t, "tune", file, "--op-column", "kind", "--count-column", "n", "--thresholds", "2", "--windows", "1m")
	require.Subset(t, report, object{"reads": 42.0, "writes": 1.0, "span": "8s"})
	require.Subset(t, report["recommended"], object{"hot_keys": 1.0})
}

func TestAnInterruptEndsATraceOfBlankLines(t *testing.T) {
	useCluster(t, 1)
	for _, command := range []string{"tune", "replay"} {
		source, sink, err := os.Pipe()
		require.NoError(t, err)
		stdin := os.Stdin
		os.Stdin = source
		p := start(t, command, "-")
		packer, _ := gzip.NewWriterLevel(sink, gzip.NoCompression)
		_, err = packer.Write(bytes.Repeat([]byte("\n"), 2<<20)) // more than a pipe holds, so the command is reading
		require.NoError(t, err)
		p.interrupt()
		require.NotZero(t, p.wait())
		require.Contains(t, p.err.String(), "interrupted")
		os.Stdin = stdin
		require.NoError(t, errors.Join(sink.Close(), source.Close()))
	}
}
