package client_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy is a TCP relay that can hold or reset what passes through it.
type proxy struct {
	addr string

	mu     sync.Mutex
	flow   *sync.Cond
	target string // it refuses connections while this is empty
	held   bool
	conns  []net.Conn
}

func newProxy(t *testing.T) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{addr: listener.Addr().String()}
	p.flow = sync.NewCond(&p.mu)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.relay(conn)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		p.forwardTo("")
	})
	return p
}

func (p *proxy) relay(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = near.Close()
		return
	}
	p.conns = append(p.conns, near, far)
	go p.pipe(far, near, near)
	go p.pipe(near, far, heldReader{p, far})
}

func (p *proxy) pipe(to, from net.Conn, source io.Reader) {
	_, _ = io.Copy(to, source)
	_, _ = to.Close(), from.Close()
}

type heldReader struct {
	*proxy
	io.Reader
}

func (r heldReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.held {
		r.flow.Wait()
	}
	return n, err
}

// forwardTo resets all connections, and sends new ones to target.
func (p *proxy) forwardTo(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.target, p.conns, p.held = target, nil, false
	p.flow.Broadcast()
}

// holdDownlink silently stops all that flows towards the clients.
func (p *proxy) holdDownlink() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = true
}
