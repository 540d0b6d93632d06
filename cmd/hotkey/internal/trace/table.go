package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxRowLines = 100        // bounds what a quote that is never closed can swallow
	w3cFields   = "#Fields:" // begins the header of a W3C log, whose other # lines are remarks
)

var w3cCell = regexp.MustCompile(`("[^"]*")+|\S+`)

// table parses the rows below a header.
type table struct {
	header
	lines   *lines
	options Options
	times   times
}

func (t *table) parse(row []Record, text string) ([]Record, error) {
	if t.separator == ' ' && text[0] == '#' {
		if h, _ := findHeader(text, t.options); h.names != nil && h.has(timeColumn) == t.has(timeColumn) {
			t.header = h // a server may change its fields when it restarts
		} else if strings.HasPrefix(text, w3cFields) {
			return nil, errors.New("the log's keys or times come or go here; split the file")
		}
		return row, nil
	}
	cells, err := t.splitRow(text)
	if err != nil || cmp.Or(cells...) == "" || len(cells) > 1 && slices.Equal(cells, t.names) {
		return row, err
	}
	tooFew := len(cells) <= slices.Max(t.at[:]) || len(cells) == 1 && cmp.Or(t.names[1:]...) != ""
	if tooFew || cmp.Or(cells[min(len(cells), len(t.names)):]...) != "" {
		return nil, fmt.Errorf("the row has %d cells and the header %d; quote a cell that holds %q", len(cells), len(t.names), t.separator)
	}
	cell := [len(roles)]string{opColumn: "get", countColumn: "1"}
	for role, i := range t.at {
		if i >= 0 {
			cell[role] = cells[i]
		}
	}
	return t.record(row, cell)
}

func (t *table) record(row []Record, cell [len(roles)]string) ([]Record, error) {
	count, err := strconv.ParseUint(strings.TrimSuffix(cell[countColumn], ".0"), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("the count %.40q is not a whole number below 2^32; write only digits, or give --count-column none", cell[countColumn])
	}
	op, record := cell[opColumn], Record{Key: cell[keyColumn], Count: uint32(count), Client: strings.Trim(cell[clientColumn], "-")}
	if strings.Contains(record.Key, " HTTP/") {
		op, record.Key = splitRequest(record.Key)
	}
	if query := cell[queryColumn]; query != "" && query != "-" {
		record.Key += "?" + query
	}
	if text := cell[timeColumn]; t.has(timeColumn) {
		if colon := strings.IndexByte(text, ':'); t.has(dateColumn) && (colon == 1 || colon == 2) {
			text = cell[dateColumn] + " " + text
		}
		if record.Time, err = t.times.parse(text); err != nil {
			return nil, err
		}
	}
	switch record.Write = !isRead(op); {
	case record.Count == 0 || record.Write && slices.Contains(neutral, fold(op)):
		return row, nil
	case record.Write && !isWrite(op):
		return nil, fmt.Errorf("the operation %.40q is not known; write get or set, or give --op-column none if every row is a read", op)
	}
	return append(row, record), nil
}

// splitRow takes as many more lines as a quoted cell spans.
func (t *table) splitRow(text string) ([]string, error) {
	cells, err := split(text, t.separator)
	var taken []line
	for errors.Is(err, csv.ErrQuote) && strings.Count(text, `"`)%2 == 1 && len(taken) < maxRowLines && len(text) < maxLine {
		more, ok := t.lines.next()
		if !ok {
			break
		}
		taken, text = append(taken, more), text+"\n"+more.text
		cells, err = split(text, t.separator)
	}
	if err != nil {
		t.lines.ahead = append(taken, t.lines.ahead...) // they may be good rows
		return nil, errors.New(`a quote is misplaced or not closed; write a"b as "a""b"`)
	}
	return cells, nil
}
