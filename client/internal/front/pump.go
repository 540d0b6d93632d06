package front

import (
	"net"
	"slices"
	"sync"
	"time"
)

// pump runs a session on a real connection to its server.
type pump struct {
	conn net.Conn
	// deliver passes on what the session has for the client, when no call of the client's is there to do it.
	deliver func()
	// send writes to conn.
	send func([]byte) error

	// sending keeps the writes to the server in order. It comes before mu.
	sending sync.Mutex
	spare   []byte

	mu       sync.Mutex
	session  *session
	awaiting bool // a goroutine waits out the session's pause
	waiters  sync.WaitGroup
}

// unlock ends a turn at the session, and sends the server what that has left for it.
func (p *pump) unlock() error {
	s := p.session
	if s.pause.reason == awaitingRedis && !p.awaiting && s.err == nil {
		p.awaiting = true
		pause := s.pause
		p.waiters.Go(func() { p.await(pause) })
	}
	pending, err := len(s.toServer) > 0, s.err
	if p.mu.Unlock(); !pending || err != nil {
		return err
	}
	p.sending.Lock()
	defer p.sending.Unlock()
	return p.sendPending()
}

// sendPending needs the sending lock.
func (p *pump) sendPending() (err error) {
	p.mu.Lock()
	data := p.session.toServer
	p.session.toServer = p.spare
	p.mu.Unlock()
	if len(data) > 0 {
		err = p.send(data)
	}
	p.spare = recycle(data)
	return err
}

func (p *pump) await(pause pause) {
	timer := time.NewTimer(pause.until - p.session.front.Clock.Now())
	defer timer.Stop()
	select {
	case <-pause.done:
	case <-timer.C:
	}
	p.mu.Lock()
	p.awaiting = false
	p.session.resume()
	if err := p.unlock(); err != nil {
		_ = p.fail(err)
	}
	p.deliver()
}

// fail ends the session, and returns the first reason for that.
func (p *pump) fail(err error) error {
	s := p.session
	p.mu.Lock()
	var heldBack []byte
	if s.err == nil {
		if s.err = err; s.pause.reason != running {
			heldBack, s.toServer = slices.Concat(s.toServer, s.input), nil
		}
	}
	s.close()
	err = s.err
	p.mu.Unlock()
	if heldBack != nil { // without the front, the server would have had these commands by now
		_ = p.conn.SetWriteDeadline(time.Now().Add(time.Second))
		p.sending.Lock()
		_, _ = p.conn.Write(heldBack)
		p.sending.Unlock()
	}
	_ = p.conn.Close()
	return err
}
