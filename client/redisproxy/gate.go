package redisproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hotkey/hotkey/client/internal/socket"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	handshakeTimeout = 10 * time.Second
	refusalTimeout   = time.Second
	acceptPause      = 50 * time.Millisecond
	// complaintInterval keeps a fault that every new client meets from flooding the log.
	complaintInterval = 10 * time.Second
)

// refusal is an error that the client is told of.
type refusal struct {
	error
	// lasting marks a fault of set-up, which waiting would not mend. It also fails the start.
	lasting bool
}

func unfit(err error) error { return refusal{err, true} }

func (r refusal) Unwrap() error { return r.error }

// errUnreachable ends a client's connection with a reset and no reply. Libraries
// retry after a network error, but would hand an error reply to their caller.
var errUnreachable = errors.New("cannot reach Redis")

func unreachable(err error) error { return fmt.Errorf("%w: %w", errUnreachable, err) }

// gate takes the clients of all ports, up to the limit.
type gate struct {
	ctx    context.Context // its end closes every client
	config Config

	running           sync.WaitGroup
	clients           atomic.Int64
	accepted, refused atomic.Uint64
	complaints        rate.Sometimes
}

func newGate(ctx context.Context, config Config) *gate {
	return &gate{ctx: ctx, config: config, complaints: rate.Sometimes{Interval: complaintInterval}}
}

// open hands each client of a listener to serve, until the listener is closed.
func (g *gate) open(listener net.Listener, serve func(net.Conn) error) {
	g.running.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of files, most likely
				g.complain("cannot accept a client", err)
				clock.Sleep(g.ctx, acceptPause)
			default:
				g.admit(conn, serve)
			}
		}
	})
}

// admit gives out places in the order of arrival.
func (g *gate) admit(conn net.Conn, serve func(net.Conn) error) {
	g.accepted.Add(1)
	if limit := g.config.MaxClients; g.clients.Add(1) > int64(limit) {
		g.clients.Add(-1)
		// Libraries know Redis's own words for this, and retry.
		full := refusal{error: fmt.Errorf("max number of clients reached: hotkey proxy's --max-clients is %d", limit)}
		g.running.Go(func() { g.run(conn, refusalTimeout, func(net.Conn) error { return full }) })
		return
	}
	g.running.Go(func() {
		defer g.clients.Add(-1)
		g.run(conn, handshakeTimeout, serve)
	})
}

func (g *gate) run(raw net.Conn, patience time.Duration, serve func(net.Conn) error) {
	defer raw.Close()
	defer context.AfterFunc(g.ctx, func() { raw.Close() })()
	conn, err := g.handshake(raw, patience)
	if err != nil {
		if !errors.Is(err, io.EOF) { // a probe of the port
			g.refused.Add(1)
			g.complain("a client's TLS handshake failed", err)
		}
		return
	}
	err = serve(conn)
	if refused, ok := errors.AsType[refusal](err); ok {
		g.refused.Add(1)
		g.complain("refused a client", refused)
		tell(conn, refused)
	} else if tcp, ok := raw.(*net.TCPConn); ok && errors.Is(err, errUnreachable) {
		_ = tcp.SetLinger(0)
	} else if err != nil {
		g.config.Logger.Debug("a client's connection ended", "client", raw.RemoteAddr(), "error", err)
	}
}

func (g *gate) handshake(conn net.Conn, patience time.Duration) (net.Conn, error) {
	if !g.config.hasListenTLS() {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(g.ctx, patience)
	defer cancel()
	secure := tls.Server(socket.BeneathTLS(conn), &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return g.config.listenTLS() }})
	return secure, secure.HandshakeContext(ctx)
}

func (g *gate) complain(message string, err error) {
	g.complaints.Do(func() { g.config.Logger.Warn(message, "error", err) })
}

// tell reads on until the client has hung up, because closing on unread
// commands sends a reset, which can overtake the error.
func tell(conn net.Conn, err error) {
	_ = conn.SetDeadline(time.Now().Add(refusalTimeout))
	fmt.Fprintf(conn, "-ERR %s\r\n", strings.Join(strings.Fields(err.Error()), " "))
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_, _ = io.Copy(io.Discard, conn)
}
