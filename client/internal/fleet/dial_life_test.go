package fleet

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/credentials"
)

func TestASocketClosesWithItsLinkAndWaitsForNoGoodbye(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	life, end := context.WithCancel(t.Context())
	defer end()
	conn, err := dial(life, credentials.Caller{}, listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	conn.Connect()
	node, err := listener.Accept()
	require.NoError(t, err)
	defer node.Close()

	end()
	// gRPC itself would wait 20 s for this node's greeting.
	require.NoError(t, node.SetReadDeadline(time.Now().Add(15*time.Second)))
	_, err = io.Copy(io.Discard, node)
	require.NoError(t, err)
}
