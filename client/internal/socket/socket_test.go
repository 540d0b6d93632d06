package socket_test

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hotkey/hotkey/client/internal/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// layered hides the socket, as TLS does.
type layered struct{ net.Conn }

func (l layered) CloseWrite() error { return l.Conn.(*net.TCPConn).CloseWrite() }

// eachKind runs a test on a socket whose bytes go to received, which its end closes.
func eachKind(t *testing.T, test func(t *testing.T, s socket.Socket, peer net.Conn, received io.Reader)) {
	for name, layer := range map[string]func(net.Conn) net.Conn{
		"plain": func(conn net.Conn) net.Conn { return conn }, "layered": func(conn net.Conn) net.Conn { return layered{conn} },
	} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer listener.Close()
			peer, err := net.Dial("tcp", listener.Addr().String())
			require.NoError(t, err)
			defer peer.Close()
			conn, err := listener.Accept()
			require.NoError(t, err)
			received, sink := io.Pipe()
			defer received.Close()
			var group socket.Group
			s := group.Open(0, layer(conn), socket.Receiver{Act: func() {}, Take: func(data []byte, err error) {
				if err != nil {
					sink.CloseWithError(err)
				} else {
					_, _ = sink.Write(data)
				}
			}})
			defer s.Close()
			test(t, s, peer, received)
		})
	}
}

var long = bytes.Repeat([]byte("0123456789"), 3<<20)

func TestAllArrivesAndThenTheEnd(t *testing.T) {
	eachKind(t, func(t *testing.T, s socket.Socket, peer net.Conn, received io.Reader) {
		go func() {
			_, _ = peer.Write(long)
			peer.Close()
		}()
		s.SetReading(true)
		s.SetReading(false)
		s.SetReading(true)
		got, err := io.ReadAll(received)
		require.NoError(t, err)
		require.True(t, bytes.Equal(long, got))
	})
}

func TestWriteFinishesWhatTryWriteLeaves(t *testing.T) {
	eachKind(t, func(t *testing.T, s socket.Socket, peer net.Conn, _ io.Reader) {
		n := s.TryWrite(long)
		require.Less(t, n, len(long))
		done := make(chan bool)
		go func() { done <- s.Write(long[n:]) == nil && s.CloseWrite() }()
		got, err := io.ReadAll(peer)
		require.NoError(t, err)
		require.True(t, <-done && bytes.Equal(long, got))
	})
}

func TestAWriteEndsWithEitherSide(t *testing.T) {
	for _, ours := range []bool{true, false} {
		eachKind(t, func(t *testing.T, s socket.Socket, peer net.Conn, _ io.Reader) {
			failed := make(chan error)
			go func() { failed <- s.Write(long) }()
			_, err := peer.Read(make([]byte, 1))
			require.NoError(t, err)
			if ours {
				s.Close()
			} else {
				peer.Close()
			}
			require.Error(t, <-failed)
		})
	}
}
