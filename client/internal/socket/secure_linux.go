package socket

import (
	"crypto/tls"
	"errors"
	"os"
	"sync"
)

const (
	maxRecord = 16 << 10 // of TLS, in plain bytes
	maxSealed = 4 * maxRecord
)

var records = sync.Pool{New: func() any { return new([maxRecord]byte) }}

// secure is a Socket that runs TLS in memory, above a plain one.
type secure struct {
	plain   Socket
	conn    *tls.Conn
	carrier *carrier
	receive Receiver
	begin   sync.Once

	taking sync.Mutex
	ended  bool

	sending sync.Mutex
	// sealed is how many bytes TLS has taken that do not count as written yet, because the carrier has some left.
	sealed int
}

// take is the plain socket's Receiver.Take.
func (s *secure) take(data []byte, err error) {
	s.taking.Lock()
	defer s.taking.Unlock()
	record := records.Get().(*[maxRecord]byte)
	defer records.Put(record)
	for s.carrier.in, s.carrier.end = data, err; !s.ended; {
		n, err := s.conn.Read(record[:])
		if n > 0 {
			s.receive.Take(record[:n], nil)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if s.ended = err != nil; s.ended {
			s.receive.Take(nil, err)
		}
	}
}

func (s *secure) SetReading(on bool) {
	if s.plain.SetReading(on); on {
		// The handshake may have read beyond its end, and no event would tell of that.
		s.begin.Do(func() { go Receiver{s.take, s.receive.Act}.handle(nil, nil) })
	}
}

func (s *secure) TryWrite(data []byte) int {
	if !s.sending.TryLock() {
		return 0
	}
	defer s.sending.Unlock()
	n, _ := s.send(data, s.tryFlush)
	return n
}

func (s *secure) Write(data []byte) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	_, err := s.send(data, s.flush)
	return err
}

func (s *secure) send(data []byte, flush func() error) (n int, err error) {
	for ; n < len(data); n, s.sealed = n+s.sealed, 0 {
		if s.sealed == 0 {
			if s.sealed, err = s.conn.Write(data[n:min(n+maxSealed, len(data))]); err != nil {
				s.sealed = 0
				return n, err
			}
		}
		if err := flush(); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (s *secure) flush() error {
	unsent := s.carrier.unsent()
	defer s.carrier.sent(len(unsent))
	return s.plain.Write(unsent)
}

func (s *secure) tryFlush() error {
	unsent := s.carrier.unsent()
	n := s.plain.TryWrite(unsent)
	if s.carrier.sent(n); n < len(unsent) {
		return errFull
	}
	return nil
}

func (s *secure) CloseWrite() bool {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.conn.CloseWrite() == nil && s.flush() == nil
}

func (s *secure) Close() {
	if s.sending.TryLock() {
		_, _ = s.conn.CloseWrite(), s.tryFlush() // a courtesy, which is not worth a wait
		s.sending.Unlock()
	}
	s.plain.Close()
}
