// Package resp frames the Redis protocol, in versions 2 and 3. It finds where
// commands and replies end without holding them, so its memory does not grow with theirs.
package resp

import (
	"bytes"
	"errors"
	"fmt"
)

// The kinds of value, by the byte that begins them.
const (
	Status    = '+'
	Error     = '-'
	Integer   = ':'
	Null      = '_'
	Double    = ','
	Boolean   = '#'
	BigNumber = '('
	Bulk      = '$'
	BulkError = '!'
	Verbatim  = '='
	Array     = '*'
	Set       = '~'
	Push      = '>'
	Map       = '%'
	Attribute = '|'
)

// maxLength is above any string or array that a server makes, and keeps sums from overflowing.
const maxLength = 1 << 40

var errLength = errors.New("a length is not a number in range")

// IsError reports whether a reply that begins with that byte is an error.
func IsError(kind byte) bool { return kind == Error || kind == BulkError }

// Scanner finds the ends of the frames in a stream of replies. The zero value is ready.
type Scanner struct {
	values  int64 // that the frame still lacks, with the one in progress
	payload int64 // bytes that a string still lacks, with its CRLF
	inner   bool  // the frame's first line is over
	// The line in progress, unless kind is 0.
	kind     byte
	length   int64
	negative bool
}

// Scan returns how many bytes of buf belong to the frame in progress, or else to
// a new one, and whether it ends with them.
func (s *Scanner) Scan(buf []byte) (n int, done bool, err error) {
	if s.values == 0 {
		s.values, s.inner = 1, false
	}
	for n < len(buf) && s.values > 0 {
		if s.payload > 0 {
			taken := min(s.payload, int64(len(buf)-n))
			if n, s.payload = n+int(taken), s.payload-taken; s.payload == 0 {
				s.values--
			}
			continue
		}
		if s.kind == 0 {
			s.kind, s.length, s.negative = buf[n], 0, false
			n++
		}
		switch s.kind {
		case Bulk, Array, Map, Set, Push, Attribute, Verbatim, BulkError:
			taken, err := s.scanLength(buf[n:])
			if n += taken; err != nil {
				return n, false, err
			}
		case Status, Error, Integer, Null, Double, Boolean, BigNumber:
			end := bytes.IndexByte(buf[n:], '\n')
			if end < 0 {
				return len(buf), false, nil
			}
			n, s.kind, s.values = n+end+1, 0, s.values-1
		default:
			return n, false, fmt.Errorf("a value begins with %q", s.kind)
		}
	}
	return n, s.values == 0, nil
}

func (s *Scanner) scanLength(buf []byte) (n int, err error) {
	for i, c := range buf {
		switch {
		case '0' <= c && c <= '9' && s.length < maxLength:
			s.length = 10*s.length + int64(c-'0')
		case c == '\r':
		case c == '\n':
			return i + 1, s.open()
		case c == '-':
			s.negative = true
		default:
			return i, errLength
		}
	}
	return len(buf), nil
}

// open begins the string or the aggregate whose length has been read.
func (s *Scanner) open() error {
	switch kind := s.kind; {
	case s.negative:
		s.values--
	case kind == Bulk || kind == Verbatim || kind == BulkError:
		s.payload = s.length + 2
	case kind == Map:
		s.values += 2*s.length - 1
	case kind == Attribute: // it precedes the value that it describes
		s.values += 2 * s.length
	case kind == Push && s.inner: // Redis 7.0 puts a connection's own messages into the array in progress
		s.values += s.length
	default:
		s.values += s.length - 1
	}
	if s.kind, s.inner = 0, true; s.values > maxLength {
		return errLength
	}
	return nil
}

// Elements appends to list the frames inside a whole array, and reports whether it is one.
func Elements(list [][]byte, frame []byte) (_ [][]byte, ok bool) {
	count, at := header(frame, Array)
	if at <= 0 {
		return list, false
	}
	for range count {
		var s Scanner
		n, done, _ := s.Scan(frame[at:])
		if !done {
			return list, false
		}
		list, at = append(list, frame[at:at+n]), at+n
	}
	return list, at == len(frame)
}
