//go:build unix

package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

func TestFollowHasTheMetricsOfItsAlertsAndManual(t *testing.T) {
	const alerts, alertTests, manual = "../../deploy/alerts-follow.yaml", "../../deploy/testdata/alerts-follow_test.yaml", "../../docs/follow.md"
	_, metrics := newFollowed(t, 1, false).launch().get("/metrics")
	found := func(pattern, text string) (all []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			all = append(all, match[1])
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	inFile := func(pattern, path string) []string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return found(pattern, string(text))
	}
	exposed, names := found(`# TYPE (hotkey_\w+)`, metrics), inFile(`alert: (\w+)`, alerts)
	require.Subset(t, exposed, inFile(`\b(hotkey_\w+)`, alerts))
	require.Equal(t, exposed, inFile("(?m)^\\| `(hotkey_\\w+)", manual))
	require.Equal(t, names, inFile("(?m)^\\| `(Hotkey\\w+)", manual))
	require.Equal(t, names, inFile(`alertname="(\w+)`, alertTests))

	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", alerts}, {"test", "rules", alertTests}} {
		promtool := exec.CommandContext(t.Context(), testtool.Find(t, "promtool"), args...)
		promtool.Stdin = strings.NewReader(metrics)
		output, err := promtool.CombinedOutput()
		require.NoError(t, err, "promtool %v: %s", args, output)
	}
}
