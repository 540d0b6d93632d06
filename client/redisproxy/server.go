package redisproxy

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/redisproxy/internal/topology"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
)

// A server that is down is dialled at pauses that grow from firstPause to lastPause.
const firstPause, lastPause = 20 * time.Millisecond, time.Second

// server is what the proxy knows of one Redis server: its role, whether it is up, and its port.
type server struct {
	addr    string
	seed    bool // named in Config.Redis
	config  Config
	engine  *engine
	fell    chan struct{} // wakes watch
	unwatch context.CancelFunc

	mu       sync.Mutex
	port     port
	role     topology.Role
	surveyed bool
	down     bool
	clients  int
	used     time.Time // when it was last named to a client, or had one
	removed  bool
}

// status is a server's state at one moment.
type status struct {
	role           topology.Role
	surveyed, down bool
	idle           time.Duration
}

func (s *server) status() status {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := status{role: s.role, surveyed: s.surveyed, down: s.down}
	if s.clients == 0 {
		now.idle = time.Since(s.used)
	}
	return now
}

// publish returns the server's port, for a reply that names it.
func (s *server) publish(named topology.Server) (uint16, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = time.Now()
	if !named.Rumoured { // or a script could choose who gets the listening address's clients, and their passwords
		s.role = named.Role
	}
	if s.port.number != 0 {
		return s.port.number, nil
	}
	if s.removed {
		return 0, net.ErrClosed
	}
	if err := s.port.open(); err != nil {
		return 0, err
	}
	if s.down {
		s.port.close()
	}
	s.config.Logger.Info("opened a port for a server", "redis", s.addr, "port", s.port.number)
	return s.port.number, nil
}

func (s *server) setSurveyed(role topology.Role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.role, s.surveyed = role, true
}

// join counts a client in, unless the server has been removed.
func (s *server) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.removed {
		s.clients++
	}
	return !s.removed
}

func (s *server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients, s.used = s.clients-1, time.Now()
}

// removeIfIdle gives up the port of a server that has been idle for so long, and reports whether it has.
func (s *server) removeIfIdle(idle time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed || s.clients > 0 || time.Since(s.used) < idle {
		return false
	}
	if s.port.number != 0 {
		s.config.Logger.Info("closed the port of a server that has gone", "redis", s.addr, "port", s.port.number)
	}
	s.removed = true
	s.port.release()
	s.unwatch()
	return true
}

// closePort is for good. The server's clients stay, and their replies go on naming the port.
func (s *server) closePort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed = true
	s.port.release()
}

func (s *server) host() string {
	if isSocket(s.addr) {
		return "localhost"
	}
	host, _, _ := net.SplitHostPort(s.addr)
	return host
}

// dial opens a connection, and notes whether that worked.
func (s *server) dial(ctx context.Context) (net.Conn, error) {
	conn, err := s.config.dial(ctx, s.addr)
	if ctx.Err() == nil {
		s.dialled(err)
	}
	if err != nil {
		return nil, unreachable(err)
	}
	return conn, nil
}

func (s *server) dialled(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed || s.down == (err != nil) {
		return
	}
	if s.down = err != nil; s.down {
		s.config.Logger.Warn("cannot reach a server", "redis", s.addr, "error", err)
		s.port.close()
		signal.Send(s.fell)
		return
	}
	s.config.Logger.Info("reached a server again", "redis", s.addr)
	if s.port.number != 0 {
		if err := s.port.open(); err != nil { // the next reply that names the server tries again
			s.config.Logger.Warn("cannot open a server's port again", "redis", s.addr, "error", err)
		}
	}
}

// probe dials only to learn whether the server is up.
func (s *server) probe(ctx context.Context) {
	if conn, err := s.dial(ctx); err == nil {
		conn.Close()
	}
}

// watch dials the server while it is down, since no client can reach its closed port.
func (s *server) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.fell:
		}
		for pause := firstPause; s.status().down && clock.Sleep(ctx, pause); pause = min(2*pause, lastPause) {
			s.probe(ctx)
		}
	}
}
