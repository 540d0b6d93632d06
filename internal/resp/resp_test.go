package resp_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/resp"
)

var frames = []string{
	"+OK\r\n", "-ERR no\r\n", ":-12\r\n", "_\r\n", ",1.5\r\n", "#t\r\n", "(123456789012345678901234567890\r\n",
	"$-1\r\n", "*-1\r\n", "$0\r\n\r\n", "$4\r\na\r\nb\r\n", "!3\r\nERR\r\n", "=7\r\ntxt:abc\r\n", "*0\r\n", "%0\r\n",
	"*2\r\n*1\r\n:1\r\n$-1\r\n", "%2\r\n+a\r\n~1\r\n_\r\n+b\r\n*0\r\n", ">2\r\n$10\r\ninvalidate\r\n_\r\n",
}

// scan returns the length of the first frame, found in pieces of that size, or 0.
func scan(stream []byte, piece int) (length int, err error) {
	var scanner resp.Scanner
	for part := range slices.Chunk(stream, piece) {
		n, done, err := scanner.Scan(part)
		if length += n; done || err != nil {
			return length, err
		}
	}
	return 0, nil
}

func TestFramesAreFoundAndWrittenBack(t *testing.T) {
	reader := resp.NewReader(iotest.OneByteReader(strings.NewReader(strings.Join(frames, ""))))
	for _, frame := range frames {
		value, err := reader.Read()
		require.NoError(t, err)
		require.Equal(t, frame, string(value.Append(nil)))
	}
}

func TestAnAttributeOrAnInnerPushTakesNoPlace(t *testing.T) {
	frame := "*1\r\n>1\r\n+message\r\n|1\r\n+ttl\r\n:3\r\n$1\r\na\r\n"
	length, err := scan([]byte(frame+"+OK\r\n"), 3)
	require.NoError(t, err)
	require.Equal(t, len(frame), length)
	value, err := resp.Parse([]byte(frame))
	require.NoError(t, err)
	require.Equal(t, "a", value.Item(0).Text)
}

func TestElements(t *testing.T) {
	list, ok := resp.Elements(nil, []byte("*2\r\n$1\r\na\r\n_\r\n"))
	require.True(t, ok)
	require.Equal(t, [][]byte{[]byte("$1\r\na\r\n"), []byte("_\r\n")}, list)
	for _, other := range []string{"-ERR\r\n", "*-1\r\n", "*2\r\n_\r\n"} {
		_, ok = resp.Elements(nil, []byte(other))
		require.False(t, ok, other)
	}
}

var commands = map[string][]string{
	"*2\r\n$3\r\nGET\r\n$0\r\n\r\n": {"GET", ""},
	"*1\r\n$4\r\n\r\n\r\n\r\n":      {"\r\n\r\n"},
	"*0\r\n":                        nil,
	"\r\n":                          nil,
	"set  k \"a b\" '\"'\n":         {"set", "k", "a b", `"`},
}

var irregular = []string{
	"*-1\r\n", "*01\r\n", "*+1\r\n", "*\r\n", "*1\n", "*1\r\n:1\r\n", "*1\r\n$-1\r\n", "*1\r\n$1\r\nabc", "*1\r\n$9999999999\r\n",
	"get \"a\n", "get a\"b\"\n", "get \"a\"b\n", "get \"\\x41\"\n", "get\ta\n", "get a\x00\n",
}

func TestCommands(t *testing.T) {
	for text, want := range commands {
		args, n, err := resp.ParseCommand(nil, []byte(text+"PING\r\n"))
		require.NoError(t, err)
		require.Equal(t, want, args)
		require.Equal(t, len(text), n)
	}
	for _, text := range append(irregular, strings.Repeat("a", 64<<10)) {
		_, _, err := resp.ParseCommand(nil, []byte(text))
		require.ErrorIs(t, err, resp.ErrIrregular, "%.40q", text)
	}
}

func FuzzReplies(f *testing.F) {
	for _, frame := range append(frames, "*99999999999999999999\r\n", "|1\r\n_\r\n_\r\n_\r\n", strings.Repeat("*1\r\n", 100)) {
		f.Add([]byte(frame), uint8(0))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		whole, wholeErr := scan(stream, len(stream)+1)
		pieced, piecedErr := scan(stream, int(piece)+1)
		require.Equal(t, wholeErr, piecedErr)
		require.Equal(t, whole, pieced)
		if value, err := resp.Parse(stream); err == nil {
			require.Equal(t, len(stream), whole)
			again, err := resp.Parse(value.Append(nil))
			require.NoError(t, err)
			require.Equal(t, value, again)
		}
	})
}

func FuzzCommands(f *testing.F) {
	for text := range commands {
		f.Add([]byte(text), uint8(0))
	}
	for _, text := range irregular {
		f.Add([]byte(text), uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		args, n, _ := resp.ParseCommand(nil, stream)
		if n == 0 {
			return
		}
		for cut := range n {
			_, early, err := resp.ParseCommand(nil, stream[:cut])
			require.NoError(t, err)
			require.Zero(t, early)
		}
		if stream[0] != resp.Array {
			return
		}
		require.True(t, bytes.Equal(stream[:n], resp.AppendCommand(nil, args...)), "only one spelling is regular")

		long := resp.LongCommand{MaxArg: 3}
		taken, done := 0, false
		for end := 0; !done; {
			end = min(len(stream), end+int(piece)+1)
			more, ended, err := long.Feed(stream[taken:end])
			require.NoError(t, err)
			taken, done = taken+more, ended
		}
		require.Equal(t, n, taken)
		for i, arg := range args {
			if len(arg) > long.MaxArg {
				args[i] = ""
			}
		}
		require.Equal(t, args, long.Args)
	})
}
