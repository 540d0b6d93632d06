package trace

import (
	"bufio"
	"bytes"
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
		if end = l.read(); l.err == nil {
			l.ended++
			// Files that were joined end to end have a byte-order mark at each seam.
			next = line{strings.TrimPrefix(string(l.text), "\ufeff"), l.ended}
			ok = trim(next.text) != ""
		}
	}
	return next, ok
}

// read takes one line into l.text, and reports whether it was the last.
func (l *lines) read() (last bool) {
	for l.text = l.text[:0]; ; {
		if _, err := l.source.Peek(1); err != nil {
			if !errors.Is(err, io.EOF) {
				l.err = err
			}
			return true
		}
		ready, _ := l.source.Peek(l.source.Buffered())
		part, _, _ := bytes.Cut(ready, []byte("\n"))
		part, _, _ = bytes.Cut(part, []byte("\r"))
		if l.text = append(l.text, part...); len(l.text) >= maxLine {
			l.err = fmt.Errorf("line %d: longer than the limit of %d MiB", l.ended+1, maxLine>>20)
			return true
		}
		taken := ready[:min(len(part)+1, len(ready))]
		endsCRLF := l.last == '\r' && taken[0] == '\n'
		l.last = taken[len(taken)-1]
		if _, _ = l.source.Discard(len(taken)); len(taken) > len(part) && !endsCRLF {
			return false
		}
	}
}

func trim(text string) string { return strings.Trim(text, " \t\u00a0") }
