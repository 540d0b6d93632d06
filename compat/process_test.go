package compat_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

// debianPython sees the modules of Debian's packages, which the first python3 on PATH may not.
const debianPython = "/usr/bin/python3"

// need is testtool.Find for a library.
func need(t *testing.T, library string, missing error) {
	if os.Getenv("CI") == "" && missing != nil {
		t.Skipf("skipped for want of %s: %v", library, missing)
	}
	require.NoError(t, missing, "CI must install %s", library)
}

var python = library{
	need: func(t *testing.T) {
		need(t, "python3-redis", exec.Command(testtool.Find(t, debianPython), "-c", "import redis").Run())
	},
	start: func(t *testing.T, to target) driver { return process(t, to, debianPython, "testdata/driver.py") },
}

func node(name, protocol string) library {
	return library{
		need: func(t *testing.T) {
			testtool.Find(t, "node")
			_, err := os.Stat("testdata/node_modules/.package-lock.json")
			need(t, "the packages of make node-clients", err)
		},
		start: func(t *testing.T, to target) driver {
			return process(t, to, "node", "testdata/driver.js", name, protocol)
		},
	}
}

// process starts a driver in another language. Its last argument is the target, as JSON. For each
// line of input, ["OPERATION", "ARG"...], it prints a line of {"values": [...]} or {"error": "..."}.
func process(t *testing.T, to target, program string, args ...string) driver {
	encoded, err := json.Marshal(to)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program, append(args, string(encoded))...)
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	answers := json.NewDecoder(output)
	return func(operation string, args ...string) ([]string, error) {
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		if err := json.NewEncoder(input).Encode(append([]string{operation}, args...)); err != nil {
			return nil, err
		}
		var answer struct {
			Values []string
			Error  string
		}
		if err := answers.Decode(&answer); err != nil {
			return nil, err
		}
		if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer.Values, nil
	}
}
