// Package removal shows that tests notice when a safeguard is taken out of the
// real code. It compiles the change through an overlay, and touches no source file.
package removal

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var enabled = flag.Bool("removals", false, "compile the code without each safeguard, and show that a test fails")

// Safeguard is a piece of a source file, with what takes its place when it is removed.
type Safeguard struct{ File, Code, Without string }

// Check runs the present package's tests without the safeguard, and wants a
// failure that matches verdict. Unless the -removals flag is set, it only checks
// that the safeguard is still in the source.
func (s Safeguard) Check(t *testing.T, verdict *regexp.Regexp, testFlags ...string) {
	t.Helper()
	source, err := os.ReadFile(s.File)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), s.Code), s.Code)
	if !*enabled {
		return
	}
	changed, overlay := filepath.Join(t.TempDir(), filepath.Base(s.File)), filepath.Join(t.TempDir(), "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {s.File: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replace, 0o600))
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), s.Code, s.Without, 1)), 0o600))

	output, _ := exec.CommandContext(t.Context(), "go", append([]string{"test", "-vet=off", "-overlay", overlay, "."}, testFlags...)...).CombinedOutput()
	found := verdict.FindSubmatch(output)
	require.NotNil(t, found, "%s", output)
	t.Logf("%s", found[1:])
}
