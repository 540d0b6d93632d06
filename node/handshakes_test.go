package node

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/test/bufconn"

	"github.com/hotkey/hotkey/node/internal/auth"
	"github.com/hotkey/hotkey/node/internal/hub"
)

func TestAHandshakeHasAsLongAsClientsAllowYetDelaysNoStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := bufconn.Listen(1 << 10)
		n := &Node{grpcListener: listener, guard: &auth.Guard{}, hub: hub.New(hub.Config{}), health: health.NewServer()}
		n.grpc = n.newGRPCServer()
		go func() { _ = n.grpc.Serve(n.grpcListener) }()
		dial := func() net.Conn {
			conn, err := listener.Dial()
			require.NoError(t, err)
			synctest.Wait()
			return conn
		}

		start := time.Now()
		_, _ = io.Copy(io.Discard, dial())
		require.Equal(t, 20*time.Second, time.Since(start))

		dial()
		start = time.Now()
		n.drain()
		require.Equal(t, drainTimeout, time.Since(start))
	})
}
