package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryFlagHasAVariableUnlessItSaysWhatToChange(t *testing.T) {
	var without []string
	for _, command := range newParser(io.Discard, io.Discard).Model.Leaves(false) {
		for _, flag := range slices.Concat(command.AllFlags(false)...) {
			if len(flag.Envs) > 0 {
				require.Equal(t, []string{"HOTKEY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
			} else if flag.Name != "help" {
				without = append(without, command.Name+" --"+flag.Name)
			}
		}
	}
	require.ElementsMatch(t, []string{
		"invalidate --prefix", "invalidate --tier-deleted", "invalidate --redis", "invalidate --redis-namespace", "pin --start", "pin --for",
		"dev --data", // HOTKEY_DATA is a real node's directory
	}, without)
}

func TestAnInterruptEndsACommandThatWaits(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	for _, args := range [][]string{{"members", "--nodes", silentAddress(t)}, {"rules", "apply", fmt.Sprint("/dev/fd/", reader.Fd())}} {
		p := start(t, args...)
		p.interrupt()
		require.Equal(t, exitFailed, p.wait())
		require.Equal(t, "hotkey: interrupted\n", p.err.String())
	}
}

func TestDevRefusesWhatCannotWork(t *testing.T) {
	require.Contains(t, fails(t, "dev", "--base-port", "65400"), "at most 65333")
	require.Contains(t, fails(t, "dev", "--base-port", "0", "--stop-after=-1s"), "negative")
}

func TestAFlagReplacesItsVariable(t *testing.T) {
	t.Setenv("HOTKEY_NODES", "a:1,b:1")
	parser := newParser(io.Discard, io.Discard)
	_, err := parser.Parse([]string{"top", "--nodes", "c:1", "--nodes", "d:1"})
	require.NoError(t, err)
	require.Equal(t, []string{"c:1", "d:1"}, parser.Model.Target.Addr().Interface().(*commands).Top.Nodes)
}

func TestAMistypedCommandIsAUsageError(t *testing.T) {
	p := start(t, "memebers")
	require.Equal(t, exitUsage, p.wait())
	require.Contains(t, p.err.String(), `did you mean "members"`)
}
