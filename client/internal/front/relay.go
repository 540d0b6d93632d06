package front

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/socket"
	"github.com/hotkey/hotkey/internal/signal"
)

// lingerFor bounds the last words between two sides, once the client has ended or been refused.
const lingerFor = 5 * time.Second

// relay runs a session between two sockets. Their readers never wait: what would
// make one, such as a full socket or an invalidation, goes to a goroutine.
type relay struct {
	mu             sync.Mutex
	session        *session
	client, server end
	// awaiting and rewriting say that a goroutine is at the session's pause, or at a reply that names servers.
	awaiting, rewriting       bool
	unread                    []byte // of the server's, from such a reply on
	draining, refused, closed bool
	// lingering signals that lingerFor begins, and done that nothing is left to pass on.
	lingering, done chan struct{}
	err             error
	workers         sync.WaitGroup
}

// end is one socket of a relay.
type end struct {
	socket.Socket
	reading, writing bool
	// silent says that it will send no more, and deaf that it can be sent no more.
	silent, deaf bool
}

// Relay serves a client on its own connection to the server, until either side or ctx
// ends, or until drain is closed and the client has all its replies. It closes both,
// and returns nil unless one failed or the client passed a limit.
func (s *Server) Relay(ctx context.Context, drain <-chan struct{}, client, server net.Conn) error {
	r := &relay{session: s.newSession(server, true), lingering: make(chan struct{}, 1), done: make(chan struct{}, 1)}
	lane := int(s.front.lanes.Add(1) % 1024)
	act := func() { r.change(func() {}) }
	r.client.Socket = s.front.sockets.Open(lane, client, socket.Receiver{Take: r.fromClient, Act: act})
	r.server.Socket = s.front.sockets.Open(lane, server, socket.Receiver{Take: r.fromServer, Act: act})
	act()
	var linger <-chan time.Time
	for lingering, over := r.lingering, false; !over; {
		select {
		case <-drain:
			drain = nil
			r.change(func() { r.draining = true })
		case <-lingering:
			lingering, linger = nil, time.After(lingerFor)
		case <-linger:
			// The first time, commands that were held back for a hit's sake still go to the server.
			r.change(func() { over, r.client.deaf = r.client.deaf || r.session.pause.reason == running, true })
			linger = time.After(lingerFor)
		case <-r.done:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
	r.mu.Lock()
	r.closed = true
	r.session.close()
	err := cmp.Or(r.session.err, r.err)
	r.mu.Unlock()
	r.client.Close()
	r.server.Close()
	r.workers.Wait()
	return err
}

// change applies an event, and then passes on all that can go.
func (r *relay) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		apply()
		r.move()
	}
}

func (r *relay) fromClient(data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
	case err != nil:
		// After an orderly end the client may still be reading.
		r.client.silent, r.client.deaf = true, r.client.deaf || !errors.Is(err, io.EOF)
		r.note(err)
	case !r.refused:
		r.session.fromClient(data)
	}
}

func (r *relay) fromServer(data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
	case err != nil:
		r.server.silent, r.server.deaf = true, true
		r.note(err)
	case len(r.unread) > 0:
		r.unread = append(r.unread, data...)
	default:
		r.unread = slices.Clone(r.session.fromServer(data, false))
	}
}

func (r *relay) note(err error) {
	if !errors.Is(err, io.EOF) {
		r.err = cmp.Or(r.err, err)
	}
}

func (r *relay) move() {
	s := r.session
	if r.client.deaf {
		s.release()
	}
	if s.err != nil && !r.server.silent {
		r.server.silent, r.server.deaf = true, true
		if r.refused = errors.Is(s.err, ErrLimit) && !s.streaming; r.refused {
			s.toClient = append(s.toClient, farewell(s.err)...)
		}
	}
	for again := true; again; {
		r.send(&r.server, &s.toServer, &changes{})
		r.send(&r.client, &s.toClient, &s.changed)
		if again = s.pause.reason == awaitingClient && s.backlog() < maxBacklog; again {
			s.resume()
		}
	}
	if s.pause.reason == awaitingRedis && !r.awaiting {
		r.awaiting = true
		pause := s.pause
		r.workers.Go(func() {
			pause.wait(s.front.Clock)
			r.change(func() {
				r.awaiting = false
				s.resume()
			})
		})
	}
	if len(r.unread) > 0 && !r.rewriting {
		r.rewriting = true
		r.workers.Go(func() {
			r.change(func() {
				s.fromServer(r.unread, true)
				r.unread, r.rewriting = nil, false
			})
		})
	}
	// A refused client is read on, because to close on unread bytes would reset the connection, and lose the error.
	r.client.setReading(!r.rewriting && (r.refused || !r.server.silent && len(s.toServer) < maxBacklog))
	r.server.setReading(!r.rewriting && !r.server.silent && len(s.toClient) < maxBacklog)
	r.windDown()
}

// windDown passes the end of one side on to the other, once all that came before it has gone.
func (r *relay) windDown() {
	s := r.session
	if r.client.silent || r.client.deaf || s.err != nil {
		signal.Send(r.lingering)
	}
	if r.client.silent && s.pause.reason == running && s.deferred == 0 {
		r.closeWrite(&r.server)
	}
	switch {
	case r.client.writing, r.rewriting:
	case r.refused && !r.client.silent:
		r.closeWrite(&r.client)
	case r.server.silent, r.draining && s.idle():
		r.closed = true // at once, or the next command could run and lose its reply
		signal.Send(r.done)
	}
}

func (r *relay) closeWrite(to *end) {
	if to.writing || to.deaf {
		return
	}
	to.deaf = true
	r.workers.Go(func() { // under TLS this is a write
		if !to.CloseWrite() {
			signal.Send(r.done)
		}
	})
}

// send empties a buffer into a socket, unless a goroutine still writes there. The changes are announced first.
func (r *relay) send(to *end, buf *[]byte, changed *changes) {
	if len(*buf) == 0 || to.writing {
		return
	}
	n := 0
	if !changed.named() {
		if n = len(*buf); !to.deaf {
			n = to.TryWrite(*buf)
		}
		if n == len(*buf) {
			*buf = recycle(*buf)
			return
		}
	}
	data, announced := *buf, *changed
	*buf, *changed, to.writing = nil, changes{}, true
	r.workers.Go(func() {
		r.session.front.announcer.announce(context.Background(), announced)
		err := to.Write(data[n:])
		r.change(func() {
			if spare := recycle(data); *buf == nil {
				*buf = spare
			}
			if to.writing = false; err != nil {
				to.deaf = true
				r.note(err)
			}
		})
	})
}

func (e *end) setReading(on bool) {
	if on != e.reading {
		e.reading = on
		e.SetReading(on)
	}
}
