package front

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestWrittenKeysComeFromTheServersTable(t *testing.T) {
	conn, err := net.Dial("tcp", redistest.Start(t).Addr())
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("COMMAND\r\n"))
	require.NoError(t, err)
	list, err := resp.NewReader(conn).Read()
	require.NoError(t, err)
	table, all := readCommandTable(list), &cache{config: Config{Prefixes: []string{""}}}
	for i := range list.Items {
		list.Items[i].Items = list.Items[i].Items[:7]
	}
	redis6 := readCommandTable(list)

	changes := func(table commandTable, text string) string {
		args := strings.Fields(text)
		command := table.lookUp(args[0], &nameBuffer{})
		if command.hasSubcommands {
			command = table.subcommand(command, args[1])
		}
		changed := changesOf(all, command, args, asIs)
		if changed.unnamed {
			changed.keys = append(changed.keys, "?")
		}
		return strings.Join(changed.keys, " ")
	}
	for text, want := range map[string]string{
		"set a v": "a", "MSET a v b w": "a b", "del a b": "a b", "copy a b": "b", "blpop a b 0": "a b", "lmpop 2 a b left": "a b",
		"zunionstore a 2 b c": "a", "georadius a 0 0 1 m STORE b": "b", "sort a store b": "b ?", "xgroup create a g $": "a",
		"xreadgroup group g c streams a b > >": "", "eval script 1 a b": "a ?", "migrate h 1 a 0 1 auth secret": "a",
		"lmpop 99999999999999999999 a": "a", "lmpop -1 a": "", "lmpop": "", "set": "",
		"get a": "", "publish a b": "", "object encoding a": "", "auth secret": "", "config set requirepass secret": "?", "nosuch a": "?",
	} {
		require.Equal(t, want, changes(table, text), text)
	}
	for text, want := range map[string]string{"MSET a v b w": "a b", "rename a b": "a b", "blpop a b 0": "a b", "zunionstore a 2 b c": "a ?", "eval script 1 a b": "a ?"} {
		require.Equal(t, want, changes(redis6, text), text)
	}
	require.Equal(t, "a ?", changes(builtIn, "set a v"))
}

func newTestSession(t *testing.T) *session {
	c, err := client.New(client.Config{App: "shop", Standalone: true})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	f, err := New(c, Config{})
	require.NoError(t, err)
	conn, _ := net.Pipe()
	return f.Server(ServerConfig{}).newSession(conn, true)
}

func TestALimitEndsAConnectionByName(t *testing.T) {
	s := newTestSession(t)
	small := s.server.newSession(&net.TCPConn{}, true)
	s.calls.bytes = maxBuffered - 10*callBytes
	s.fromClient([]byte(strings.Repeat("PING\r\n", 9)))
	require.NoError(t, s.err)
	small.fromClient([]byte(strings.Repeat("PING\r\n", 10_000)))
	require.NoError(t, small.err, "it is not the offender")
	s.fromClient([]byte("PING\r\n"))
	require.ErrorIs(t, s.err, ErrLimit)
	require.Contains(t, string(farewell(s.err)), "-ERR hotkey: this connection keeps too many commands or too long a reply waiting: the limit is 256 MiB")
	s.close()
	small.close()
	require.Zero(t, s.front.buffered.Load())
}

// Whatever either side sends, a front that caches nothing changes no byte.
func FuzzBytesPassUnchanged(f *testing.F) {
	f.Add("MULTI\r\nMGET a b\r\nEXEC\r\nSUBSCRIBE a\r\n", "+OK\r\n+QUEUED\r\n*1\r\n*2\r\n_\r\n_\r\n*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n", uint8(3))
	f.Add("AUTH\r\nSELECT\r\nCLIENT TRACKING\r\nHELLO 3 AUTH\r\nMGET a\r\n", "+OK\r\n+OK\r\n+OK\r\n%0\r\n*2\r\n_\r\n_\r\n>0\r\n-ERR\r\n", uint8(0))
	f.Fuzz(func(t *testing.T, commands, replies string, piece uint8) {
		s := newTestSession(t)
		for data := range slices.Chunk([]byte(commands), int(piece)+1) {
			s.fromClient(data)
		}
		require.Equal(t, commands, string(s.toServer)+string(s.input))
		for data := range slices.Chunk([]byte(replies), int(piece)+1) {
			s.fromServer(data, false)
		}
		if s.err == nil {
			require.Equal(t, replies, string(s.toClient)+string(s.withheld))
		}
	})
}
