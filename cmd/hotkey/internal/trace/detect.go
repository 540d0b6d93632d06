package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// sampleLines is how far into a trace its header or first log line may be.
const sampleLines = 20

// detect chooses the parser. What is neither a log nor a table is a list of keys.
func detect(l *lines, options Options) (parser, error) {
	format := cmp.Or(options.Format, Auto)
	if format == Auto && cmp.Or(options.KeyColumn, options.TimeColumn, options.ClientColumn) != "" {
		format = CSV
	}
	switch format {
	case Keys:
		return l.each(parseKey), nil
	case Access:
		return l.each(parseAccess), nil
	case Monitor:
		return l.each(parseMonitor), nil
	case Auto, CSV, "tsv":
	default:
		return nil, fmt.Errorf("the format %q is not auto, keys, csv, access or monitor", format)
	}

	for len(l.ahead) < sampleLines {
		next, err := l.peek()
		if errors.Is(err, io.EOF) && len(l.ahead) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		if strings.ContainsRune(next.text, 0) {
			return nil, fmt.Errorf("line %d: this is not text; unpack the file or save it as UTF-8, or give --format keys for binary keys", next.number)
		}
		if parse := logParser(trim(next.text)); parse != nil && format == Auto {
			// Logs begin with a banner, or in the middle of a line if cut by size.
			l.ahead = []line{next}
			return l.each(parse), nil
		}
	}
	return detectTable(l, options, format != Auto)
}

func logParser(text string) func([]Record, string) ([]Record, error) {
	switch {
	case monitorLine.MatchString(text):
		return parseMonitor
	case accessLine.MatchString(text):
		return parseAccess
	}
	return nil
}

// detectTable goes by the names in a header, never by separators alone: keys may hold those.
func detectTable(l *lines, options Options, mustBeTable bool) (parser, error) {
	sample := l.ahead
	for i, candidate := range sample {
		h, ok := findHeader(candidate.text, options)
		above, below := sample[:i], sample[i+1:]
		if !ok || !mustBeTable && !h.couldBeHeader(above, below) {
			continue
		}
		if !mustBeTable && !h.mustBeHeader(above, below) {
			return nil, fmt.Errorf("line %d: this could be a header or a key; give --format csv or --format keys", candidate.number)
		}
		if err := h.check(options); err != nil {
			return nil, fmt.Errorf("line %d: %w", candidate.number, err)
		}
		l.ahead = below
		return (&table{header: h, lines: l, times: newTimeParser(options.TimeFormat)}).parse, nil
	}
	if mustBeTable {
		return nil, fmt.Errorf("line %d: no header with a column %q; name the column of keys with --key-column",
			sample[0].number, cmp.Or(options.KeyColumn, "key"))
	}
	if err := checkPlain(sample); err != nil {
		return nil, err
	}
	return l.each(parseKey), nil
}

// checkPlain refuses what would be nonsense as a list of keys, as each line would be a new key.
func checkPlain(sample []line) error {
	const orKeys = "or give --format keys if each line is one key"
	if !slices.ContainsFunc(sample, func(l line) bool { return !strings.HasPrefix(l.text, `{"`) }) {
		return fmt.Errorf("line %d: JSON is not read; extract the keys, as with jq -r .key, %s", sample[0].number, orKeys)
	}
	times := newTimeParser("")
	isTime := func(cell string) bool {
		_, err := times.parse(cell)
		return err == nil && strings.Contains(cell, ":")
	}
	for _, separator := range separators {
		timed, named := 0, false
		for _, l := range sample {
			if cells, _ := split(l.text, separator); len(cells) > 1 {
				named = named || areNames(cells) && column(cells, "", timeNames) >= 0
				if slices.ContainsFunc(cells, isTime) {
					timed++
				}
			}
		}
		if named || 2*timed > len(sample) {
			return fmt.Errorf("line %d: this looks like a table, but no header names a column \"key\"; add one, choose one with --key-column, %s", sample[0].number, orKeys)
		}
	}
	return nil
}

func parseKey(row []Record, text string) ([]Record, error) {
	return append(row, Record{Key: text}), nil
}
