package socket

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"
)

var errFull = errors.New("the other side does not read")

// BeneathTLS returns the connection to give to tls.Client or tls.Server, so that
// Open can serve their result as cheaply as a plain socket. Finish the handshake first.
func BeneathTLS(conn net.Conn) net.Conn { return &carrier{Conn: conn} }

// carrier is its connection until Open has taken that. From then on it reads and writes memory, and never waits.
type carrier struct {
	net.Conn
	taken bool

	in  []byte
	end error // that follows in

	// TLS also writes while it reads, such as its answer to a change of keys.
	mu  sync.Mutex
	out []byte
}

func (c *carrier) Read(buf []byte) (int, error) {
	switch {
	case !c.taken:
		return c.Conn.Read(buf)
	case len(c.in) > 0:
		n := copy(buf, c.in)
		c.in = c.in[n:]
		return n, nil
	case c.end != nil:
		return 0, c.end
	}
	return 0, os.ErrDeadlineExceeded // the one error after which TLS can read on
}

func (c *carrier) Write(data []byte) (int, error) {
	if !c.taken {
		return c.Conn.Write(data)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.out) > 2*maxSealed { // only such answers can pile up
		return 0, errFull
	}
	c.out = append(c.out, data...)
	return len(data), nil
}

// unsent returns what has been written. It stays valid until the next call of sent.
func (c *carrier) unsent() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out
}

func (c *carrier) sent(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = slices.Delete(c.out, 0, n)
}
