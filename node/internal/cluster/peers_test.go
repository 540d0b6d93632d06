package cluster

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hotkey/hotkey/node/internal/gossip"
)

func TestALostPeersSocketClosesWithNoGoodbye(t *testing.T) {
	const (
		id       = "the-lost-peer"
		greeting = "\x00\x00\x00\x04\x00\x00\x00\x00\x00" // an empty SETTINGS frame of HTTP/2
		goodbye  = "client transport shutdown"            // in gRPC's GOAWAY frame
	)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	c := &Cluster{log: slog.New(slog.DiscardHandler), peers: map[string]*peer{}, config: Config{
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, HandshakeTimeout: time.Minute,
	}}
	c.current.Store(&State{Serving: true})
	c.connect(t.Context(), gossip.Peer{ID: id, Address: listener.Addr().String()})

	socket, err := listener.Accept()
	require.NoError(t, err)
	defer socket.Close()
	_, err = io.WriteString(socket, greeting)
	require.NoError(t, err)
	var heard strings.Builder
	for !strings.Contains(heard.String(), id) { // the request to follow it
		_, err := io.CopyN(&heard, socket, 1)
		require.NoError(t, err)
	}

	c.peers[id].stop()
	<-c.peers[id].done
	_, _ = io.Copy(&heard, socket) // a reset ends it too
	require.NotContains(t, heard.String(), goodbye, "a peer that is cut off would keep the node waiting to write this")
}
