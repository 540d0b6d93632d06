//go:build !race

package rawconn

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"google.golang.org/grpc/mem"
)

// Wrap returns a connection to use in place of conn.
func Wrap(conn net.Conn) net.Conn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &socket{conn, raw}
		}
	}
	return conn
}

// socket leaves waiting, deadlines and closing to the connection that it wraps.
type socket struct {
	net.Conn
	raw syscall.RawConn
}

func transfer(call, fd uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (s *socket) Read(to []byte) (int, error) {
	if len(to) == 0 {
		return 0, nil
	}
	return s.read(func(fd uintptr) (int, syscall.Errno) { return transfer(syscall.SYS_READ, fd, to) })
}

// ReadOnReady is how gRPC reads if it can, so that a connection has no buffer while it waits.
func (s *socket) ReadOnReady(size int, pool mem.BufferPool) (buffer *[]byte, n int, err error) {
	n, err = s.read(func(fd uintptr) (n int, errno syscall.Errno) {
		buffer = pool.Get(size)
		if n, errno = transfer(syscall.SYS_READ, fd, *buffer); n == 0 {
			pool.Put(buffer)
			buffer = nil
		}
		return n, errno
	})
	return buffer, n, err
}

func (s *socket) read(try func(fd uintptr) (int, syscall.Errno)) (n int, err error) {
	var errno syscall.Errno
	err = s.raw.Read(func(fd uintptr) bool {
		n, errno = try(fd)
		return errno != syscall.EAGAIN
	})
	if err = s.failure("read", errno, err); n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *socket) Write(data []byte) (written int, err error) {
	var errno syscall.Errno
	err = s.raw.Write(func(fd uintptr) bool {
		for errno = 0; errno == 0 && written < len(data); {
			var n int
			n, errno = transfer(syscall.SYS_WRITE, fd, data[written:])
			written += n
		}
		return errno != syscall.EAGAIN
	})
	return written, s.failure("write", errno, err)
}

// failure returns why a wait failed, or else why the system call did.
func (s *socket) failure(call string, errno syscall.Errno, waiting error) error {
	if waiting != nil || errno == 0 {
		return waiting
	}
	return &net.OpError{Op: call, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(call, errno)}
}
