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

// MaxLine is the size limit of a line. It is large because MONITOR prints the values of writes.
const MaxLine = 16 << 20

type countingReader struct {
	reader io.Reader
	count  atomic.Int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	c.count.Add(int64(n))
	return n, err
}

type line struct {
	text   string
	number int
}

// lines numbers the lines of a trace, and lets detection look at the first few.
type lines struct {
	scanner *bufio.Scanner
	scanned int
	ahead   []line
}

func newLines(source io.Reader) (*lines, error) {
	buffered := bufio.NewReaderSize(source, 64<<10)
	magic, err := buffered.Peek(2)
	if source = buffered; string(magic) == "\x1f\x8b" {
		source, err = gzip.NewReader(buffered)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	scanner := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, MaxLine)
	scanner.Split(lineSplitter())
	return &lines{scanner: scanner}, nil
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

func (l *lines) scan() (line, error) {
	scanned := l.scanner.Scan()
	l.scanned++
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return line{}, fmt.Errorf("line %d: longer than the limit of %d MiB", l.scanned, MaxLine>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return line{}, fmt.Errorf("line %d: the compressed file is cut short", l.scanned)
	case err != nil:
		return line{}, fmt.Errorf("line %d: %w", l.scanned, err)
	case !scanned:
		return line{}, io.EOF
	}
	// Files that were joined end to end have a byte-order mark at each seam.
	return line{strings.TrimPrefix(l.scanner.Text(), "\ufeff"), l.scanned}, nil
}

// peek adds the next line that is not blank to those that next will return first.
func (l *lines) peek() (line, error) {
	for {
		next, err := l.scan()
		if err != nil {
			return line{}, err
		}
		if trim(next.text) != "" {
			l.ahead = append(l.ahead, next)
			return next, nil
		}
	}
}

func (l *lines) next() (line, error) {
	if len(l.ahead) == 0 {
		return l.scan()
	}
	next := l.ahead[0]
	l.ahead = l.ahead[1:]
	return next, nil
}

// each makes a parser of a function that appends the records of one line.
func (l *lines) each(parse func(row []Record, text string) ([]Record, error)) parser {
	var row []Record
	return func() ([]Record, error) {
		next, err := l.next()
		text := trim(next.text)
		if err != nil || text == "" {
			return nil, err
		}
		if row, err = parse(row[:0], text); err != nil {
			return nil, &lineError{next.number, err}
		}
		for i := range row {
			row[i].Line = next.number
		}
		return row, nil
	}
}

func trim(text string) string { return strings.Trim(text, " \t\u00a0") }
