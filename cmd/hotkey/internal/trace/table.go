package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// maxRowLines bounds what a quote that is never closed can swallow.
const maxRowLines = 100

// table parses the rows below a header.
type table struct {
	header
	lines *lines
	times *timeParser
	row   [1]Record
}

func (t *table) parse() ([]Record, error) {
	cells, number, err := t.nextRow()
	if err != nil || cmp.Or(cells...) == "" || len(t.names) > 1 && slices.Equal(cells, t.names) {
		return nil, err
	}
	if t.row[0], err = t.record(cells); err != nil {
		return nil, &lineError{number, err}
	}
	t.row[0].Line = number
	return t.row[:], nil
}

// nextRow takes as many lines as a quoted cell spans.
func (t *table) nextRow() ([]string, int, error) {
	first, err := t.lines.next()
	if err != nil {
		return nil, 0, err
	}
	text := first.text
	cells, err := split(text, t.separator)
	var taken []line
	for errors.Is(err, csv.ErrQuote) && strings.Count(text, `"`)%2 == 1 && len(taken) < maxRowLines && len(text) < MaxLine {
		more, readErr := t.lines.next()
		if errors.Is(readErr, io.EOF) {
			break
		}
		if readErr != nil {
			return nil, 0, readErr
		}
		taken, text = append(taken, more), text+"\n"+more.text
		cells, err = split(text, t.separator)
	}
	if err != nil {
		t.lines.ahead = append(taken, t.lines.ahead...) // they may be good rows
		return nil, 0, &lineError{first.number, errors.New(`a quote is misplaced or not closed; write a"b as "a""b"`)}
	}
	return cells, first.number, nil
}

func (t *table) record(cells []string) (record Record, err error) {
	tooMany := len(cells) > len(t.names) && cmp.Or(cells[len(t.names):]...) != ""
	if tooMany || len(cells) <= max(t.key, t.time, t.date, t.client) {
		return record, fmt.Errorf("the row has %d cells and the header %d; quote a cell that holds %q", len(cells), len(t.names), t.separator)
	}
	record.Key = cells[t.key]
	if t.client >= 0 {
		record.Client = cells[t.client]
	}
	if t.time >= 0 {
		record.Time, err = t.timeOf(cells)
	}
	return record, err
}

func (t *table) timeOf(cells []string) (time.Time, error) {
	text := cells[t.time]
	if isTimeOfDay := strings.IndexByte(text, ':') == 1 || strings.IndexByte(text, ':') == 2; isTimeOfDay && t.date >= 0 {
		text = cells[t.date] + " " + text
	}
	return t.times.parse(text)
}
