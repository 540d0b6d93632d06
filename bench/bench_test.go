//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
)

var quick = options{quick: true, rounds: 1, soak: time.Second, replay: 200 * time.Millisecond}

func TestMain(m *testing.M) {
	peer.ServeIfBare()
	dir, err := os.MkdirTemp("", "hotkey-bench-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	quick.binary = filepath.Join(dir, "hotkey")
	if output, err := exec.Command("go", "build", "-C", "..", "-o", quick.binary, "./cmd/hotkey").CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, output)
	}
	m.Run()
}

func runRow(t *testing.T, r row, o options) (results report.Report) {
	t.Helper()
	err := r.run(t.Context(), o, &results)
	if errors.Is(err, rig.ErrSkipped) {
		t.Skip(err)
	}
	require.NoError(t, err)
	return results
}

func writeTraces(t *testing.T) (dir string) {
	var plain, packed bytes.Buffer
	sequence := keys.Zipf(100, 2000)
	for i := range sequence.Len() {
		fmt.Fprintln(&plain, sequence.At(i))
	}
	zipper := gzip.NewWriter(&packed)
	_, err := zipper.Write(plain.Bytes())
	require.NoError(t, errors.Join(err, zipper.Close()))
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, pagesTrace), plain.Bytes(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ormTrace), packed.Bytes(), 0o600))
	return dir
}

func TestEveryRowRuns(t *testing.T) {
	o := quick
	o.traces = writeTraces(t)
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			results := runRow(t, r, o)
			require.Contains(t, results.Markdown(), "| --- |")
			require.NotContains(t, results.Markdown(), "NaN")
			if r.name == "accuracy" { // the one target that does not depend on speed
				require.Contains(t, results.Markdown(), "| met |")
			}
		})
	}
}

// fewestAllocations takes the best of some tries, as it counts the client's timers too.
func fewestAllocations(tries int, work func()) uint64 {
	fewest := uint64(math.MaxUint64)
	for range tries {
		fewest = min(fewest, countAllocations(work))
	}
	return fewest
}

func TestHitAllocatesNothing(t *testing.T) {
	runRow(t, row{"hit", func(b *bench) {
		const tries = 50
		sequence := keys.Zipf(1, 500)
		hot := startHotCache(b, sequence.At(0))
		require.Zero(b, fewestAllocations(tries, func() { play(sequence, 1, hot.read) }))
		hot.requireAllHit(b, tries*sequence.Len())
	}}, quick)
}

func TestObserveAllocatesNothingAmortised(t *testing.T) {
	runRow(t, row{"observe", func(b *bench) {
		sequence := keys.Zipf(1_000_000, 50_000)
		cluster := b.StartCluster(1, longRule)
		// A report allocates a little, whatever its size, and more when the race detector
		// empties gRPC's pools. So that speed does not decide, the clock sends none.
		sdk := cluster.ClientsVia(peer.StartPeriodic(b.Rig, cluster, time.Hour), 1)[0]
		allocations := fewestAllocations(6, func() {
			play(sequence, 1, sdk.Observe)
			b.Settle(sdk)
		})
		// The proxy's allocations count here too. One for each new key would make this 0.3.
		require.Less(b, float64(allocations)/float64(sequence.Len()), 0.02)
	}}, quick)
}

func TestProfilesBothProcesses(t *testing.T) {
	o := quick
	o.profileDir = filepath.Join(t.TempDir(), "profiles")
	runRow(t, row{"parallel", getParallelRow}, o)
	for _, process := range []string{"client", "node"} {
		files, err := filepath.Glob(filepath.Join(o.profileDir, "parallel."+process+".*"))
		require.NoError(t, err)
		require.NotEmpty(t, files, process)
		profile, err := os.ReadFile(files[0])
		require.NoError(t, err)
		_, err = gzip.NewReader(bytes.NewReader(profile))
		require.NoError(t, err)
	}
}

func TestSaysWhatItSkippedAndWhatFailed(t *testing.T) {
	o := quick
	o.only, o.binary = "gain-pages, idle", filepath.Join(t.TempDir(), "missing")
	var out, progress strings.Builder
	require.EqualError(t, run(t.Context(), o, nil, &out, &progress), "failed: idle")
	require.Contains(t, out.String(), "`gain-pages` was skipped: it needs -traces")
	require.Contains(t, out.String(), "`idle` **failed**")
	require.Contains(t, progress.String(), o.binary)
}

func TestChoosingRows(t *testing.T) {
	chosen, err := chooseRows("")
	require.NoError(t, err)
	require.Len(t, chosen, len(rows)-2)
	for _, r := range chosen {
		require.NotContains(t, []string{"fleet", "soak"}, r.name)
	}
	o := quick
	o.only = "get,gte"
	require.ErrorContains(t, run(t.Context(), o, nil, io.Discard, io.Discard), `there is no row "gte"`)
}

func TestARowIsSkippedWithoutRedis(t *testing.T) {
	t.Setenv("PATH", "")
	t.Setenv("CI", "")
	err := row{"needs Redis", func(b *bench) { b.StartRedis() }}.run(t.Context(), quick, &report.Report{})
	require.ErrorIs(t, err, rig.ErrSkipped)
}
