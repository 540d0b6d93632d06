package trace

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is large because MONITOR prints the values of writes.
const maxLine = 16 << 20

type byteCounter struct{ *atomic.Int64 }

func (c byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// unpack copies the trace to sink as UTF-8.
func (r *Reader) unpack(sink io.Writer) error {
	file, err := r.open()
	if err != nil {
		return err
	}
	defer file.Close()
	stored := bufio.NewReader(io.TeeReader(file, byteCounter{&r.bytes}))
	var source io.Reader = stored
	if magic, _ := stored.Peek(2); string(magic) == "\x1f\x8b" {
		source, err = gzip.NewReader(stored)
	}
	if err == nil {
		_, err = io.Copy(sink, transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut short")
	}
	return err
}

type line struct {
	text   string
	number int
}

func (l line) fault(err error) error { return fmt.Errorf("line %d: %w", l.number, err) }

// lines numbers the lines of a trace that are not blank. Each ends at LF, CRLF or a lone CR.
type lines struct {
	source *bufio.Reader
	text   []byte // of the line being read
	ended  int
	last   byte
	ahead  []line // put back, and so the first to come
	err    error  // why they ended early
}

func (l *lines) next() (next line, ok bool) {
	if len(l.ahead) > 0 {
		next, l.ahead = l.ahead[0], l.ahead[1:]
		return next, true
	}
	for end := false; !ok && !end && l.err == nil; {
		b, err := l.source.ReadByte()
		switch {
		case len(l.text) == maxLine:
			l.err = fmt.Errorf("line %d: longer than the limit of %d MiB", l.ended+1, maxLine>>20)
		case err == nil && b != '\n' && b != '\r':
			l.text = append(l.text, b)
		case err != nil && !errors.Is(err, io.EOF):
			l.err = err
		case b != '\n' || l.last != '\r':
			// Files that were joined end to end have a byte-order mark at each seam.
			next = line{strings.TrimPrefix(string(l.text), "\ufeff"), l.ended + 1}
			l.text, l.ended = l.text[:0], l.ended+1
			ok, end = trim(next.text) != "", err != nil
		}
		l.last = b
	}
	return next, ok
}

func trim(text string) string { return strings.Trim(text, " \t\u00a0") }
