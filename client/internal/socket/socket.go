// Package socket reads connections by calling back, and can write to them without waiting.
//
// On Linux a few goroutines serve all sockets by epoll. A goroutine for each
// would cost a short message a second read, a switch, and often the waking of a thread.
package socket

import (
	"net"
	"sync"
)

// Socket is a connection that Open has taken over. It is safe for concurrent use.
type Socket interface {
	// SetReading starts or stops the calls of the Receiver. One may already be on its way.
	SetReading(on bool)
	// TryWrite writes what it can at once, which may be nothing. The rest must be
	// the next thing that is written. An error shows in Write.
	TryWrite(data []byte) int
	// Write waits until all is written. Only one may run at a time.
	Write(data []byte) error
	// CloseWrite tells the other side that nothing more comes, and reports whether it could.
	CloseWrite() bool
	// Close ends any Write. The Receiver may still get what was being read.
	Close()
}

// Receiver is told what a socket has read. It must not block, since it may hold up other sockets.
type Receiver struct {
	// Take takes bytes, which it must not keep, or else the error that ends the reading.
	Take func(data []byte, err error)
	// Act follows, once the other sockets that were ready have been read. Writing is
	// cheapest then: a peer that is woken finds many messages at once.
	Act func()
}

func (r Receiver) handle(data []byte, err error) {
	r.Take(data, err)
	r.Act()
}

// portable is a Socket with a goroutine of its own, for other systems, and for when files have run out.
type portable struct {
	conn net.Conn

	mu              sync.Mutex
	changed         sync.Cond
	reading, closed bool
}

func openPortable(conn net.Conn, receive Receiver) Socket {
	s := &portable{conn: conn}
	s.changed.L = &s.mu
	go func() {
		const smallest, largest = 4 << 10, 128 << 10
		for buf := make([]byte, smallest); s.awaitTurn(); {
			n, err := conn.Read(buf)
			if n > 0 {
				receive.handle(buf[:n], nil)
			}
			if err != nil {
				receive.handle(nil, err)
				return
			}
			if n == len(buf) && n < largest { // only a connection that needs a large buffer pays for one
				buf = make([]byte, 2*n)
			}
		}
	}()
	return s
}

func (s *portable) awaitTurn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.reading && !s.closed {
		s.changed.Wait()
	}
	return !s.closed
}

func (s *portable) SetReading(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reading = on
	s.changed.Signal()
}

func (s *portable) TryWrite([]byte) int { return 0 }

func (s *portable) Write(data []byte) error {
	_, err := s.conn.Write(data)
	return err
}

func (s *portable) CloseWrite() bool {
	conn, can := s.conn.(interface{ CloseWrite() error })
	return can && conn.CloseWrite() == nil
}

func (s *portable) Close() {
	s.mu.Lock()
	s.closed = true
	s.changed.Signal()
	s.mu.Unlock()
	_ = s.conn.Close()
}
