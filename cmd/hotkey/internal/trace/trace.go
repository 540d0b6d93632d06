// Package trace streams the reads out of key lists, tables, web access logs and
// the output of redis-cli MONITOR.
package trace

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/detector"
)

// Record is one read of a key.
type Record struct {
	Key    string
	Time   time.Time // zero in every record of a trace that has no times
	Client string    // empty if the trace does not say
	Line   int
}

// Format is a kind of trace.
type Format string

// The formats.
const (
	Auto    Format = "auto"
	Keys    Format = "keys"    // a key a line
	CSV     Format = "csv"     // with a header, and commas, tabs, semicolons or bars
	Access  Format = "access"  // the common or combined log format
	Monitor Format = "monitor" // the output of redis-cli MONITOR
)

// Options settle what a trace leaves open. Errors refer to them by their flags.
type Options struct {
	Format Format // --format; default: Auto
	// Columns of a table by name: --key-column, --time-column, --client-column.
	// NoColumn leaves the times or clients unread.
	KeyColumn, TimeColumn, ClientColumn string
	// TimeFormat (--time-format) is s, ms, us or ns for numbers, dmy or mdy for
	// dates such as 01/02/2024, or a Go time layout.
	TimeFormat string
	// SkipBad (--skip-bad) counts malformed lines instead of stopping at the first.
	SkipBad bool
}

// NoColumn is the column name that stands for none.
const NoColumn = "none"

// Progress says how far a Reader has come.
type Progress struct {
	Bytes, Size int64 // of the file as stored; Size is 0 for a pipe
	Records     int64
	Bad         int64 // lines that SkipBad passed over
}

// parser returns the records of the next row, which may be none. They are valid
// until the next call. A *lineError concerns that row alone.
type parser func() ([]Record, error)

type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

// Reader reads one trace, once.
type Reader struct {
	name         string
	options      Options
	source       countingReader
	size         int64
	file         *os.File // nil unless the Reader opened it
	records, bad atomic.Int64
}

// Open opens the trace at path, or standard input for "-".
func Open(path string, options Options) (*Reader, error) {
	if path == "-" {
		return NewReader("standard input", os.Stdin, options), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := NewReader(path, file, options)
	r.file = file
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		r.size = info.Size()
	}
	return r, nil
}

// NewReader reads a trace, which may be gzipped, from source. Errors begin with name.
func NewReader(name string, source io.Reader, options Options) *Reader {
	return &Reader{name: name, options: options, source: countingReader{reader: source}}
}

// Close closes the file that Open opened.
func (r *Reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

// Progress may be called from any goroutine while the trace is being read.
func (r *Reader) Progress() Progress {
	return Progress{Bytes: r.source.count.Load(), Size: r.size, Records: r.records.Load(), Bad: r.bad.Load()}
}

// Records yields the reads in the order of the file, and ends at the first
// error. A trace with no reads is an error too.
func (r *Reader) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := r.read(func(record Record) bool { return yield(record, nil) }); err != nil {
			yield(Record{}, fmt.Errorf("%s: %w", r.name, err))
		}
	}
}

func (r *Reader) read(yield func(Record) bool) error {
	next, err := r.begin()
	for err == nil {
		var row []Record
		if row, err = next(); err == nil {
			err = checkKeys(row)
		}
		if _, bad := errors.AsType[*lineError](err); bad {
			if !r.options.SkipBad {
				return fmt.Errorf("%w (--skip-bad passes over such lines)", err)
			}
			r.bad.Add(1)
			row, err = nil, nil
		}
		for _, record := range row {
			// A key that is kept must not keep its whole line in memory.
			record.Key = strings.Clone(record.Key)
			if r.records.Add(1); !yield(record) {
				return nil
			}
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case r.records.Load() == 0:
		return errors.New("the trace holds no reads")
	}
	return nil
}

func (r *Reader) begin() (parser, error) {
	lines, err := newLines(&r.source)
	if err != nil {
		return nil, err
	}
	return detect(lines, r.options)
}

func checkKeys(row []Record) error {
	for _, record := range row {
		if err := detector.CheckKey(record.Key); err != nil {
			return &lineError{record.Line, err}
		}
	}
	return nil
}
