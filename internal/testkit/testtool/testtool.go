// Package testtool finds the programs that some tests need besides Go.
package testtool

import (
	"os"
	"os/exec"
	"testing"
)

// Find returns the path of a program. Without it the test is skipped, except in
// CI, where it fails. `make test` lists the programs that are missing.
func Find(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI must install %s: %v", name, err)
	} else if err != nil {
		t.Skip("skipped: " + name + " is not installed")
	}
	return path
}
