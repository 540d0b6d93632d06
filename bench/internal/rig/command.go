package rig

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Hotkey runs a command of the hotkey program, and returns its standard output.
func (r *Rig) Hotkey(args ...string) []byte {
	var notes strings.Builder
	cmd := exec.CommandContext(r.ctx, r.config.Binary, args...)
	cmd.Env, cmd.Stderr = withoutSettings(cmd), &notes
	output, err := cmd.Output()
	require.NoError(r, err, "hotkey %s: %s", args, &notes)
	return output
}

// Hotkey runs a command against the cluster's app.
func (c *Cluster) Hotkey(args ...string) []byte {
	return c.rig.Hotkey(append(args, "--app", App, "--nodes", c.Nodes[0].GRPC)...)
}

// withoutSettings returns a command's environment, less the caller's own settings, which could lead it to a real cluster.
func withoutSettings(cmd *exec.Cmd) []string {
	return slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOTKEY_") })
}
