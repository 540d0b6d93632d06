package front

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// takeOverAfter is how long a write to a client may keep its commands from being read.
	// Many clients send a whole pipeline before they read any reply.
	takeOverAfter = 5 * time.Millisecond
	// lingerFor bounds the last words between two sides, once one has ended.
	lingerFor = 5 * time.Second
)

// relay is a pump with a client on a socket. Either side's reader may write to both.
type relay struct {
	pump
	client  net.Conn
	readers sync.WaitGroup

	// The pump's lock guards the rest.
	flushing           bool
	flushed            sync.Cond
	spareOutput        []byte
	draining, inputEnd bool
}

// Relay serves a client on its own connection to the server, until either side ends,
// or until drain is done and the client has all its replies. It closes both, and
// returns nil unless one failed or the client passed a limit.
func (s *Server) Relay(drain context.Context, client, server net.Conn) error {
	r := &relay{pump: pump{conn: server, session: s.newSession(server, true)}, client: client}
	r.flushed.L = &r.mu
	r.deliver = func() { r.flush(false) }
	r.send = func(data []byte) error {
		_, err := server.Write(data)
		return err
	}
	stop := context.AfterFunc(drain, func() {
		r.mu.Lock()
		r.draining = true
		r.mu.Unlock()
		r.flush(false)
	})
	defer stop()
	r.readers.Go(r.readClient)

	err := r.fail(r.readServer())
	_ = client.SetWriteDeadline(time.Now().Add(lingerFor))
	if r.flush(true); errors.Is(err, ErrLimit) {
		_, _ = client.Write(farewell(err))
	}
	_ = client.Close()
	r.readers.Wait()
	r.waiters.Wait()
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (r *relay) readServer() error {
	var buffer readBuffer
	for n := 0; ; {
		buf := buffer.next(n)
		var err error
		if n, err = r.conn.Read(buf); n > 0 {
			r.mu.Lock()
			r.session.fromServer(buf[:n])
			err = errors.Join(err, r.unlock())
			r.flush(true)
		}
		if err != nil {
			return err
		}
	}
}

// readClient ends early if a write blocks it, having started another in its place.
func (r *relay) readClient() {
	takeOver := time.AfterFunc(time.Hour, func() {
		defer r.readers.Done()
		r.readClient()
	})
	takeOver.Stop()
	var buffer readBuffer
	for n := 0; ; {
		buf := buffer.next(n)
		var readErr error
		n, readErr = r.client.Read(buf)
		r.mu.Lock()
		r.session.fromClient(buf[:n])
		r.inputEnd = readErr != nil
		mustFlush := len(r.session.toClient) > 0 || r.inputEnd
		if err := r.unlock(); err != nil || readErr != nil && !errors.Is(readErr, io.EOF) {
			_ = r.fail(errors.Join(err, readErr))
			_ = r.client.SetWriteDeadline(time.Now().Add(lingerFor))
			return
		}
		if readErr != nil {
			r.flush(false)
			return
		}
		if mustFlush {
			r.readers.Add(1)
			takeOver.Reset(takeOverAfter)
			if r.flush(false); !takeOver.Stop() {
				return
			}
			r.readers.Done()
		}
	}
}

// flush announces the session's changes, and then writes its replies. If another
// goroutine is at that, it leaves the work to it, and waits only if told to.
func (r *relay) flush(wait bool) {
	s := r.session
	r.mu.Lock()
	for r.flushing && wait {
		r.flushed.Wait()
	}
	if r.flushing {
		r.mu.Unlock()
		return
	}
	r.flushing = true
	for len(s.toClient) > 0 {
		output, changed := s.toClient, s.changed
		s.toClient, s.changed = r.spareOutput, changes{}
		if s.pause.reason == awaitingClient {
			s.resume()
		}
		err := r.unlock()
		s.front.announcer.announce(context.Background(), changed)
		if _, writeErr := r.client.Write(output); err != nil || writeErr != nil {
			_ = r.fail(errors.Join(err, writeErr))
		}
		r.mu.Lock()
		r.spareOutput = recycle(output)
	}
	r.flushing = false
	r.flushed.Broadcast()
	drained, sent := r.draining && s.idle(), r.inputEnd && s.pause.reason == running && s.deferred == 0
	r.inputEnd = r.inputEnd && !sent
	r.mu.Unlock()
	if drained {
		_ = r.fail(io.EOF)
	} else if sent {
		r.endInput()
	}
}

// endInput tells the server that the client has sent all that it will. The client may still be reading.
func (r *relay) endInput() {
	_ = r.conn.SetDeadline(time.Now().Add(lingerFor))
	r.sending.Lock()
	conn, can := r.conn.(interface{ CloseWrite() error })
	told := r.sendPending() == nil && can && conn.CloseWrite() == nil
	if r.sending.Unlock(); !told {
		_ = r.fail(io.EOF)
	}
}
