package socket_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hotkey/hotkey/client/internal/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// layered hides the socket, so that no loop can serve it.
type layered struct{ net.Conn }

func (l layered) CloseWrite() error { return l.Conn.(*net.TCPConn).CloseWrite() }

// withTLS returns both ends after their handshake. The peer's first bytes arrive together with the end of that.
func withTLS(t *testing.T, conn, peer net.Conn, first string) (net.Conn, net.Conn) {
	source := httptest.NewTLSServer(nil) // for its certificate
	source.Close()
	config := source.Client().Transport.(*http.Transport).TLSClientConfig
	config.ServerName = "example.com"
	held := &holding{Conn: peer}
	server, client := tls.Server(socket.BeneathTLS(conn), source.TLS), tls.Client(held, config)
	config.VerifyConnection = func(tls.ConnectionState) error { held.on = true; return nil }
	done := make(chan error)
	go func() { done <- server.Handshake() }()
	_, err := io.WriteString(client, first)
	require.NoError(t, err)
	held.on = false
	_, err = held.kept.WriteTo(peer)
	require.NoError(t, errors.Join(err, <-done))
	return server, client
}

// holding keeps what is written while it is on.
type holding struct {
	net.Conn
	on   bool
	kept bytes.Buffer
}

func (h *holding) Write(data []byte) (int, error) {
	if h.on {
		return h.kept.Write(data)
	}
	return h.Conn.Write(data)
}

// eachKind runs a test on a socket whose bytes go to received, which its end closes. The peer has sent first already.
func eachKind(t *testing.T, first string, test func(t *testing.T, s socket.Socket, peer net.Conn, received io.Reader)) {
	for _, kind := range []string{"plain", "layered", "TLS"} {
		t.Run(kind, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer listener.Close()
			peer, err := net.Dial("tcp", listener.Addr().String())
			require.NoError(t, err)
			defer peer.Close()
			conn, err := listener.Accept()
			require.NoError(t, err)
			if kind == "layered" {
				conn = layered{conn}
			}
			if kind == "TLS" {
				conn, peer = withTLS(t, conn, peer, first)
			} else {
				_, err = io.WriteString(peer, first)
				require.NoError(t, err)
			}
			received, sink := io.Pipe()
			defer received.Close()
			var group socket.Group
			s := group.Open(0, conn, socket.Receiver{Act: func() {}, Take: func(data []byte, err error) {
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
	eachKind(t, "", func(t *testing.T, s socket.Socket, peer net.Conn, received io.Reader) {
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

func TestWhatCameBeforeOpenArrivesUnprompted(t *testing.T) {
	eachKind(t, "PING", func(t *testing.T, s socket.Socket, _ net.Conn, received io.Reader) {
		s.SetReading(true)
		got, err := io.ReadAll(io.LimitReader(received, 4))
		require.NoError(t, err)
		require.Equal(t, "PING", string(got))
	})
}

func TestWriteFinishesWhatTryWriteLeaves(t *testing.T) {
	eachKind(t, "", func(t *testing.T, s socket.Socket, peer net.Conn, _ io.Reader) {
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
		eachKind(t, "", func(t *testing.T, s socket.Socket, peer net.Conn, _ io.Reader) {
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
