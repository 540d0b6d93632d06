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

// lines numbers the lines of a trace that are not blank.
type lines struct {
	scanner *bufio.Scanner
	scanned int
	ahead   []line // put back, and so the first to come
	err     error  // why they ended early
}

func newLines(text io.Reader) *lines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxLine)
	scanner.Split(lineSplitter())
	return &lines{scanner: scanner}
}

// lineSplitter ends a line at LF, CRLF or a lone CR. It remembers how far it has
// searched, as a long line arrives in many small reads.
func lineSplitter() bufio.SplitFunc {
	end := 0
	return func(data []byte, atEOF bool) (advance int, text []byte, err error) {
		for end < len(data) && data[end] != '\n' && data[end] != '\r' {
			end++
		}
		switch rest := string(data[end:min(end+2, len(data))]); {
		case len(data) == 0, !atEOF && (rest == "" || rest == "\r"):
			return 0, nil, nil
		case rest == "\r\n":
			advance = end + 2
		default:
			advance = min(end+1, len(data))
		}
		text, end = data[:end], 0
		return advance, text, nil
	}
}

func (l *lines) next() (next line, ok bool) {
	if len(l.ahead) > 0 {
		next, l.ahead = l.ahead[0], l.ahead[1:]
		return next, true
	}
	for l.scanner.Scan() && l.scanner.Err() == nil {
		l.scanned++
		// Files that were joined end to end have a byte-order mark at each seam.
		if text := strings.TrimPrefix(l.scanner.Text(), "\ufeff"); trim(text) != "" {
			return line{text, l.scanned}, true
		}
	}
	if l.err = l.scanner.Err(); errors.Is(l.err, bufio.ErrTooLong) {
		l.err = fmt.Errorf("line %d: longer than the limit of %d MiB", l.scanned+1, maxLine>>20)
	}
	return line{}, false
}

func trim(text string) string { return strings.Trim(text, " \t\u00a0") }
