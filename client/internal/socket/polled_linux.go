package socket

import (
	"errors"
	"io"
	"net"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hotkey/hotkey/internal/signal"
)

// polled is a Socket that a loop serves.
type polled struct {
	loop     *loop
	receive  Receiver
	writable chan struct{}
	leave    func()

	// mu is held for each use of fd, whose number goes to another socket once it is closed.
	mu            sync.Mutex
	fd            int
	events        uint32 // that the loop waits for
	ended, closed bool
}

// transfer reads or writes. Neither blocks, so the scheduler need not be told.
func (s *polled) transfer(call uintptr, data []byte) (int, error) {
	if s.closed {
		return 0, net.ErrClosed
	}
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func mustWait(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

// want turns an event on or off. With none the socket leaves epoll, which would go on reporting a hang-up.
func (s *polled) want(event uint32, on bool) error {
	events, operation := s.events&^event, unix.EPOLL_CTL_MOD
	if on {
		events |= event
	}
	switch {
	case s.closed, events == s.events:
		return nil
	case events == 0:
		operation = unix.EPOLL_CTL_DEL
	case s.events == 0:
		operation = unix.EPOLL_CTL_ADD
	}
	err := s.loop.control(operation, s.fd, events)
	if err == nil {
		s.events = events
	}
	return err
}

func (s *polled) handle(events uint32, buf []byte) {
	s.mu.Lock()
	if s.events&unix.EPOLLOUT != 0 && events != unix.EPOLLIN {
		_ = s.want(unix.EPOLLOUT, false)
		signal.Send(s.writable)
	}
	if s.events&unix.EPOLLIN == 0 || events == unix.EPOLLOUT {
		s.mu.Unlock()
		return
	}
	n, err := s.transfer(unix.SYS_RECVFROM, buf)
	if n == 0 && err == nil {
		err = io.EOF
	}
	if s.ended = err != nil && !mustWait(err); s.ended {
		_ = s.want(unix.EPOLLIN, false)
	}
	ended := s.ended
	if s.mu.Unlock(); ended || n > 0 {
		s.receive.Take(buf[:n], err)
	}
}

func (s *polled) SetReading(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.want(unix.EPOLLIN, on && !s.ended); err != nil {
		go s.receive.handle(nil, err) // the caller may hold the receiver's lock
	}
}

func (s *polled) TryWrite(data []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := s.transfer(unix.SYS_SENDTO, data)
	return n
}

func (s *polled) Write(data []byte) error {
	for {
		s.mu.Lock()
		n, err := s.transfer(unix.SYS_SENDTO, data)
		if data = data[n:]; len(data) > 0 && (err == nil || mustWait(err)) {
			err = s.want(unix.EPOLLOUT, true)
		}
		if s.mu.Unlock(); err != nil || len(data) == 0 {
			return err
		}
		<-s.writable
	}
}

func (s *polled) CloseWrite() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed && unix.Shutdown(s.fd, unix.SHUT_WR) == nil
}

func (s *polled) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	_ = s.want(s.events, false)
	s.closed = true
	s.leave()
	_ = unix.Close(s.fd)
	signal.Send(s.writable)
}
