// Package trace streams the reads and writes out of key lists, tables, web
// access logs and the output of redis-cli MONITOR.
package trace

import (
	"bufio"
	"cmp"
	"context"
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

// Record is some reads, or some writes, of one key.
type Record struct {
	Key    string
	Count  uint32
	Write  bool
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
	CSV     Format = "csv"     // a table with a header
	Access  Format = "access"  // a web server's log
	Monitor Format = "monitor" // the output of redis-cli MONITOR
)

// Options settle what a trace leaves open. Errors refer to them by their flags.
type Options struct {
	Format Format // default: Auto
	// Columns of a table by name, or "none".
	KeyColumn, TimeColumn, ClientColumn, OpColumn, CountColumn string
	// TimeFormat is s, ms, us or ns for numbers, dmy or mdy for dates such as
	// 01/02/2024, or a Go time layout.
	TimeFormat string
	SkipBad    bool // count malformed lines instead of stopping at the first
}

// Progress says how far a Reader has come.
type Progress struct {
	Bytes, Size int64 // of the file as stored; Size is 0 for a pipe
	Reads       int64
	Bad         int64 // lines that SkipBad passed over
}

// parser appends the records of a line, if it has any. An error concerns that line alone.
type parser func(row []Record, text string) ([]Record, error)

// Reader reads one trace, once.
type Reader struct {
	name              string
	open              func() (io.ReadCloser, error)
	options           Options
	size              int64
	bytes, reads, bad atomic.Int64
}

// Open reads the trace at path, or standard input for "-".
func Open(path string, options Options) (*Reader, error) {
	if path == "-" {
		return NewReader("standard input", os.Stdin, options), nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return os.Open(path) } // not yet, as a named pipe would block
	return &Reader{name: path, open: open, options: options, size: info.Size()}, nil
}

// NewReader reads a trace, which may be gzipped, from source. Errors begin with name.
func NewReader(name string, source io.Reader, options Options) *Reader {
	return &Reader{name: name, open: func() (io.ReadCloser, error) { return io.NopCloser(source), nil }, options: options}
}

// Progress may be called from any goroutine while the trace is being read.
func (r *Reader) Progress() Progress {
	return Progress{Bytes: r.bytes.Load(), Size: r.size, Reads: r.reads.Load(), Bad: r.bad.Load()}
}

// Records yields the records in the order of the file. It ends at the first
// error, or as soon as ctx does. A trace with no reads is an error too.
func (r *Reader) Records(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		// Unlike the source, a pipe can be cut while it waits or unpacks.
		text, sink := io.Pipe()
		defer text.Close()
		defer context.AfterFunc(ctx, func() { sink.CloseWithError(ctx.Err()) })()
		go func() { sink.CloseWithError(r.unpack(sink)) }()

		if err := r.read(&lines{source: bufio.NewReader(text)}, yield); err != nil {
			yield(Record{}, fmt.Errorf("%s: %w", r.name, err))
		}
	}
}

func (r *Reader) read(lines *lines, yield func(Record, error) bool) error {
	parse, err := detect(lines, r.options)
	if err != nil {
		return err
	}
	var row []Record
	var firstBad error
	for line, ok := lines.next(); ok; line, ok = lines.next() {
		row, err = parse(row[:0], line.text)
		for _, record := range row {
			err = cmp.Or(err, detector.CheckKey(record.Key))
		}
		if err != nil {
			if firstBad = cmp.Or(firstBad, line.fault(err)); !r.options.SkipBad {
				return fmt.Errorf("%w (--skip-bad passes over such lines)", firstBad)
			}
			r.bad.Add(1)
			continue
		}
		for _, record := range row {
			if record.Line = line.number; record.Key != line.text {
				record.Key = strings.Clone(record.Key) // a key that is kept must not keep its whole line in memory
			}
			if !record.Write {
				r.reads.Add(int64(record.Count))
			}
			if !yield(record, nil) {
				return nil
			}
		}
	}
	if lines.err == nil && r.reads.Load() == 0 {
		return errors.Join(errors.New("the trace holds no reads"), firstBad)
	}
	return lines.err
}
