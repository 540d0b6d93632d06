package node

import (
	"context"
	"net"
	"time"
)

// handshakeTimeout covers TLS and the start of HTTP/2. It is what gRPC clients
// allow, so that a node in a crowd of new connections ends none that would succeed.
const handshakeTimeout = 20 * time.Second

// cutHandshakesOnClose keeps a silent connection from delaying a stop: gRPC
// closes its listener, and then waits for all handshakes.
func cutHandshakesOnClose(listener net.Listener) net.Listener {
	l := &cuttingListener{Listener: listener}
	l.drained, l.cut = context.WithCancel(context.Background())
	return l
}

// cuttingListener closes its young connections once it has been closed for
// drainTimeout. Those that have finished their handshakes are ended by then anyway.
type cuttingListener struct {
	net.Listener
	drained context.Context
	cut     context.CancelFunc
}

func (l *cuttingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		spare := context.AfterFunc(l.drained, func() { _ = conn.Close() })
		time.AfterFunc(handshakeTimeout, func() { spare() })
	}
	return conn, err
}

func (l *cuttingListener) Close() error {
	time.AfterFunc(drainTimeout, l.cut)
	return l.Listener.Close()
}
