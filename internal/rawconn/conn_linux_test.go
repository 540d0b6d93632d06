//go:build !race

package rawconn

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/mem"
)

func pair(t *testing.T) (near, far *socket) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	wrap := func(conn net.Conn, err error) *socket {
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return Wrap(conn).(*socket)
	}
	return wrap(net.Dial("tcp", listener.Addr().String())), wrap(listener.Accept())
}

func TestMoreThanASocketHoldsArrivesWhole(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 32<<20)
	_, _ = rand.Read(sent)
	var writer errgroup.Group
	writer.Go(func() error {
		defer near.Close()
		_, err := io.Copy(near, bytes.NewReader(sent))
		return err
	})
	received, err := io.ReadAll(far)
	require.NoError(t, err)
	require.NoError(t, writer.Wait())
	require.True(t, bytes.Equal(sent, received))
}

// countingPool knows how many of its buffers are out.
type countingPool struct{ out int }

func (p *countingPool) Get(size int) *[]byte { p.out++; return new(make([]byte, size)) }
func (p *countingPool) Put(*[]byte)          { p.out-- }

var _ mem.BufferPool = (*countingPool)(nil)

func TestOnlyAReadThatGetsBytesKeepsABuffer(t *testing.T) {
	near, far := pair(t)
	pool := &countingPool{}
	require.NoError(t, far.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
	buffer, _, err := far.ReadOnReady(16, pool)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Nil(t, buffer)

	require.NoError(t, far.SetReadDeadline(time.Time{}))
	_, err = near.Write([]byte("ping"))
	require.NoError(t, err)
	buffer, n, err := far.ReadOnReady(16, pool)
	require.NoError(t, err)
	require.Equal(t, "ping", string((*buffer)[:n]))

	require.NoError(t, near.Close())
	buffer, _, err = far.ReadOnReady(16, pool)
	require.Equal(t, io.EOF, err)
	require.Nil(t, buffer)
	require.Equal(t, 1, pool.out)
}

func TestFailuresAreThoseOfAPlainConnection(t *testing.T) {
	near, far := pair(t)
	require.NoError(t, near.Conn.(*net.TCPConn).SetLinger(0))
	require.NoError(t, near.Close())
	_, err := near.Write([]byte("late"))
	require.ErrorIs(t, err, net.ErrClosed)
	_, err = far.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
	_, err = far.Write([]byte("late"))
	require.ErrorIs(t, err, syscall.EPIPE)
}
