package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRulesShowTheThresholdsOfWritesAndBytes(t *testing.T) {
	useCluster(t, 1)
	const settings = `prefix "a": threshold 1000, window 10s, hold 1m, mode cache, write_threshold 50, bytes_threshold `
	succeeds(t, "rules", "apply", saved(t, "app: shop\nrules:\n- {prefix: a, write_threshold: 50, bytes_threshold: 8MiB}\n"))
	for _, got := range []string{succeeds(t, "rules", "get"), succeeds(t, "rules", "get", "--json")} {
		require.Contains(t, succeeds(t, "rules", "apply", "--dry-run", saved(t, got)), "0 changes")
	}
	require.Contains(t, succeeds(t, "rules", "apply", saved(t, "app: shop\nrules:\n- {prefix: a, write_threshold: 50, bytes_threshold: 8388609}\n")),
		"- "+settings+"8MiB\n+ "+settings+"8388609B\n")
}
