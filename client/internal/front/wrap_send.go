package front

import (
	"net"
	"time"
)

// unlock ends a turn at the session, and sends the server what that has left for it.
func (w *wrapped) unlock() error {
	s := w.session
	if s.pause.reason == awaitingRedis && !w.awaiting && s.err == nil {
		w.awaiting = true
		go w.await(s.pause) // which ends within patience
	}
	pending, err := len(s.toServer) > 0, s.err
	if w.mu.Unlock(); !pending || err != nil {
		return err
	}
	return w.send()
}

func (w *wrapped) send() (err error) {
	w.sending.Lock()
	defer w.sending.Unlock()
	w.mu.Lock()
	data, deadline := w.session.toServer, w.writeBy
	w.session.toServer = w.spare
	if !w.writing.Load() { // the commands were held back, and their Write is long over
		if deadline = time.Now().Add(lingerFor); w.readBy.After(deadline) {
			deadline = w.readBy
		}
	}
	w.mu.Unlock()
	if len(data) > 0 {
		w.unsent.Store(false)
		_ = w.Conn.SetWriteDeadline(deadline)
		_, err = w.Conn.Write(data)
	}
	w.spare = recycle(data)
	return err
}

func (w *wrapped) await(pause pause) {
	pause.wait(w.session.front.Clock)
	w.mu.Lock()
	w.awaiting = false
	w.session.resume()
	w.wakeReader()
	if err := w.unlock(); err != nil {
		_ = w.fail(err)
	}
}

// fail ends the session, and returns the first reason for that.
func (w *wrapped) fail(err error) error {
	s := w.session
	w.mu.Lock()
	heldBack := s.err == nil && s.pause.reason != running
	if s.err == nil {
		s.release()
		s.err = err
	}
	s.close()
	err = s.err
	if w.mu.Unlock(); heldBack {
		defer time.AfterFunc(time.Second, func() { _ = w.Conn.Close() }).Stop()
		_ = w.send()
	}
	_ = w.Conn.Close()
	return err
}

func (w *wrapped) Close() error {
	_ = w.fail(net.ErrClosed)
	return nil
}
