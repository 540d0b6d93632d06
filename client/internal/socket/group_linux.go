package socket

import (
	"crypto/tls"
	"net"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Group is some sockets, and the loops that serve them. A loop runs while it has any. The zero value is ready.
type Group struct {
	mu    sync.Mutex
	loops map[int]*loop
}

// Open takes a connection over. It is not reading yet. Sockets of one lane share a loop.
func (g *Group) Open(lane int, conn net.Conn, receive Receiver) Socket {
	if s := g.adopt(lane, conn, receive); s != nil {
		return s
	}
	if conn, is := conn.(*tls.Conn); is {
		if beneath, is := conn.NetConn().(*carrier); is {
			s := &secure{conn: conn, carrier: beneath, receive: receive}
			if plain := g.adopt(lane, beneath.Conn, Receiver{s.take, receive.Act}); plain != nil {
				s.plain, beneath.taken = plain, true
				return s
			}
		}
	}
	return openPortable(conn, receive)
}

// adopt returns nil for a connection that is no plain socket, or if files have run out.
func (g *Group) adopt(lane int, conn net.Conn, receive Receiver) *polled {
	plain, is := conn.(syscall.Conn)
	if !is {
		return nil
	}
	fd := -1
	if raw, err := plain.SyscallConn(); err == nil {
		_ = raw.Control(func(original uintptr) { fd, _ = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if fd < 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// Half the processors, since the service beside a sidecar needs the others.
	lane %= max(1, runtime.GOMAXPROCS(0)/2)
	l := g.loops[lane]
	if l == nil {
		if l = startLoop(); l == nil {
			_ = unix.Close(fd)
			return nil
		}
		if g.loops == nil {
			g.loops = map[int]*loop{}
		}
		g.loops[lane] = l
	}
	_ = conn.Close() // or Go's own poller would be woken for it too
	s := &polled{fd: fd, loop: l, receive: receive, writable: make(chan struct{}, 1)}
	s.leave = func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if l.remove(fd) == 0 {
			delete(g.loops, lane)
			l.stop()
		}
	}
	l.add(s)
	return s
}

// loop is one epoll, by level, and the goroutine that waits on it.
type loop struct {
	epoll int
	// bell is an eventfd that ends the loop.
	bell int

	mu      sync.Mutex
	sockets map[int]*polled
}

func startLoop() *loop {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	bell, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	l := &loop{epoll: epoll, bell: bell, sockets: map[int]*polled{}}
	if err != nil || l.control(unix.EPOLL_CTL_ADD, bell, unix.EPOLLIN) != nil {
		l.close()
		return nil
	}
	go l.run()
	return l
}

func (l *loop) control(operation, fd int, events uint32) error {
	return unix.EpollCtl(l.epoll, operation, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (l *loop) add(s *polled) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sockets[s.fd] = s
}

func (l *loop) remove(fd int) (left int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sockets, fd)
	return len(l.sockets)
}

func (l *loop) stop() { _, _ = unix.Write(l.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

func (l *loop) close() {
	_ = unix.Close(l.epoll)
	_ = unix.Close(l.bell)
}

func (l *loop) run() {
	defer l.close()
	events, ready, buf := make([]unix.EpollEvent, 256), make([]*polled, 256), make([]byte, 128<<10)
	for alone, n := runtime.GOMAXPROCS(0) == 1, 0; ; {
		if alone { // no other thread would run the goroutines that receivers have started
			runtime.Gosched()
		}
		n = l.wait(events, n > 1 && !alone)
		l.mu.Lock()
		for i := range n {
			ready[i] = l.sockets[int(events[i].Fd)]
		}
		l.mu.Unlock()
		for i, s := range ready[:n] {
			if s != nil {
				s.handle(events[i].Events, buf)
			} else if int(events[i].Fd) == l.bell {
				return
			}
		}
		for _, s := range ready[:n] {
			if s != nil {
				s.receive.Act()
			}
		}
		clear(ready[:n])
	}
}

// wait returns how many events there are, which is none after a signal. A busy loop keeps its
// processor for a millisecond, since to hand that on and get it back would cost more than a command.
func (l *loop) wait(events []unix.EpollEvent, busy bool) int {
	if busy {
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(l.epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 1, 0, 0)
		if errno == 0 && n > 0 {
			return int(n)
		}
	}
	n, _ := unix.EpollWait(l.epoll, events, -1)
	return max(n, 0)
}
