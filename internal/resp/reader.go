package resp

import (
	"bufio"
	"fmt"
	"io"
)

// maxReply caps a reply that a Reader holds.
const maxReply = 64 << 20

// Reader reads whole replies, for a program's own commands.
type Reader struct {
	in    *bufio.Reader
	frame []byte
}

// NewReader returns a reader of a server's replies.
func NewReader(server io.Reader) *Reader { return &Reader{in: bufio.NewReader(server)} }

// Frame returns the next frame, which is valid until the next call.
func (r *Reader) Frame() ([]byte, error) {
	if r.frame = r.frame[:0]; cap(r.frame) > r.in.Size() {
		r.frame = nil
	}
	var scanner Scanner
	for len(r.frame) <= maxReply {
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		buf, _ := r.in.Peek(r.in.Buffered())
		n, done, err := scanner.Scan(buf)
		r.frame = append(r.frame, buf[:n]...)
		if _, _ = r.in.Discard(n); done || err != nil {
			return r.frame, err
		}
	}
	return nil, fmt.Errorf("a reply is longer than %d MiB", maxReply>>20)
}

// Read returns the next value. An error reply is a value too.
func (r *Reader) Read() (Value, error) {
	frame, err := r.Frame()
	if err != nil {
		return Value{}, err
	}
	return Parse(frame)
}
