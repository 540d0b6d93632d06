package main

import (
	"io"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

func TestEveryFlagHasAVariable(t *testing.T) {
	require.NoError(t, kong.Visit(newParser(io.Discard, io.Discard).Model, func(visited kong.Visitable, next kong.Next) error {
		if flag, ok := visited.(*kong.Flag); ok && flag.Name != "help" {
			require.Equal(t, []string{"HOTKEY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
		}
		return next(nil)
	}))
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
