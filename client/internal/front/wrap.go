package front

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// probeEvery is how often a connection that only gets hits lets its pool look at the socket.
const probeEvery = time.Millisecond

// wrapped runs a session whose client is in this process. It has no goroutine: Read reads from the server.
type wrapped struct {
	net.Conn

	// sending keeps the writes to the server in order. It comes before mu.
	sending sync.Mutex
	spare   []byte

	mu       sync.Mutex
	session  *session
	awaiting bool // a goroutine waits out the session's pause
	// Deadlines reach the socket only when it is used, which a hit does not.
	readBy, writeBy time.Time
	delivered       int // of the session's bytes for the client
	reading         bool
	interrupted     bool
	timed           bool // the socket may have a read deadline
	writing         atomic.Bool
	// unsent says that the latest Write was all hits, and probed is when the socket was last looked at.
	unsent atomic.Bool
	probed atomic.Int64
}

// Wrap returns a connection to the server that answers hits by itself. It counts
// nothing and tells no other front of writes: the caller does, which knows their context.
func (s *Server) Wrap(conn net.Conn) net.Conn {
	w := &wrapped{Conn: conn, session: s.newSession(conn, false)}
	if socket, is := conn.(syscall.Conn); is {
		return wrappedSocket{w, socket}
	}
	return w
}

func (w *wrapped) Write(data []byte) (int, error) {
	w.unsent.Store(true)
	w.writing.Store(true)
	defer w.writing.Store(false)
	w.mu.Lock()
	w.session.fromClient(data)
	w.wakeReader()
	if err := w.unlock(); err != nil {
		return 0, w.fail(err)
	}
	return len(data), nil
}

// wakeReader ends a wait for the server, if there are hits to read.
func (w *wrapped) wakeReader() {
	if w.reading && len(w.session.toClient) > 0 {
		w.interrupted = true
		_ = w.Conn.SetReadDeadline(time.Unix(1, 0))
	}
}

func (w *wrapped) Read(buf []byte) (n int, err error) {
	s := w.session
	for err == nil && n == 0 && len(buf) > 0 {
		w.mu.Lock()
		if len(s.toClient) == 0 && s.err == nil {
			err = w.readServer(buf)
		}
		n = copy(buf, s.toClient[w.delivered:])
		if w.delivered += n; w.delivered == len(s.toClient) {
			if s.toClient, w.delivered = recycle(s.toClient), 0; s.pause.reason == awaitingClient {
				s.resume()
			}
		}
		if failure := w.unlock(); failure != nil {
			err = w.fail(failure)
		}
	}
	if n > 0 {
		return n, nil // a connection that has failed says so again
	}
	return 0, err
}

// readServer passes one read to the session. It is called under the lock, which it leaves meanwhile.
func (w *wrapped) readServer(room []byte) error {
	w.reading, w.interrupted, w.timed = true, false, true
	_ = w.Conn.SetReadDeadline(w.readBy)
	w.mu.Unlock()
	n, err := w.Conn.Read(room)
	w.mu.Lock()
	w.reading = false
	if w.session.fromServer(room[:n], true); w.interrupted && errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

// NetConn lets a pool look for pushes beneath TLS.
func (w *wrapped) NetConn() net.Conn { return w.Conn }

func (w *wrapped) SetDeadline(t time.Time) error {
	_ = w.SetReadDeadline(t)
	return w.SetWriteDeadline(t)
}

func (w *wrapped) SetReadDeadline(t time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.readBy = t; w.reading && !w.interrupted {
		return w.Conn.SetReadDeadline(t)
	}
	if t.IsZero() && w.timed && !w.reading { // a pool is about to look at the socket itself
		w.timed = false
		return w.Conn.SetReadDeadline(t)
	}
	return nil
}

func (w *wrapped) SetWriteDeadline(t time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writeBy = t
	return nil
}

// wrappedSocket is a wrapped connection that has no layer such as TLS beneath it.
type wrappedSocket struct {
	*wrapped
	socket syscall.Conn
}

// SyscallConn is how a pool finds out that an idle connection has been closed.
// That is a system call, which would cost more than a hit.
func (w wrappedSocket) SyscallConn() (syscall.RawConn, error) {
	now, probed := w.session.front.Clock.Now(), time.Duration(w.probed.Load())
	if w.unsent.Load() && now-probed < probeEvery {
		return unprobed{}, nil
	}
	w.probed.Store(int64(now))
	return w.socket.SyscallConn()
}

// unprobed is a socket at which there is nothing to see.
type unprobed struct{}

func (unprobed) Control(func(uintptr)) error    { return nil }
func (unprobed) Read(func(uintptr) bool) error  { return nil }
func (unprobed) Write(func(uintptr) bool) error { return nil }
