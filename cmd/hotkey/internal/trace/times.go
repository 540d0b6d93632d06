package trace

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const accessTime = "02/Jan/2006:15:04:05 -0700"

var (
	units = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
	// A Unix time of this century shows its unit by its number of digits.
	unitByDigits = map[int]time.Duration{10: time.Second, 13: time.Millisecond, 16: time.Microsecond, 19: time.Nanosecond}
	number       = regexp.MustCompile(`^(\d+)(?:[.,](\d+))?$`)
	meridiem     = strings.NewReplacer("\u202f", " ", "am", "AM", "pm", "PM")

	plainDates = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Mon, 2 Jan 2006"}
	// These are read only when asked for, as 01/02/2024 could be either.
	orderedDates = map[string][]string{
		"dmy": {"2/1/2006", "2-1-2006", "2/1/06", "2.1.06"},
		"mdy": {"1/2/2006", "1-2-2006", "1/2/06"},
	}
)

// timeParser reads the cells of a time column. A time with no zone is in UTC.
type timeParser struct {
	unit    time.Duration // of numbers, if it was given
	layouts []string      // the last that fitted comes first
}

func newTimeParser(format string) *timeParser {
	p := &timeParser{unit: units[format]}
	dates := orderedDates[format]
	switch {
	case format == "" || p.unit != 0:
		dates = plainDates
		p.layouts = []string{time.RFC3339, accessTime, "[" + accessTime + "]", time.ANSIC, time.UnixDate, "20060102150405", "20060102T150405Z0700"}
	case dates == nil:
		p.layouts = []string{format}
	}
	for _, date := range dates {
		for _, clock := range []string{" 15:04:05", "T15:04:05", ", 15:04:05", " 3:04:05 PM", ", 3:04:05 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " MST", " -0700 MST"} {
				p.layouts = append(p.layouts, date+clock+zone)
			}
		}
	}
	return p
}

func (p *timeParser) parse(text string) (time.Time, error) {
	t, ok := p.parseText(text)
	switch {
	case !ok:
		return time.Time{}, fmt.Errorf("the time %.60q is unclear; use a form like 2024-02-01T15:04:05Z, or give --time-format: "+
			"dmy or mdy for 01/02/2024 15:04:05, s, ms, us or ns for a number, or a Go layout", text)
	case t.Year() < 1970 || t.Year() > 2200:
		return time.Time{}, fmt.Errorf("the time %.60q is not between 1970 and 2200", text)
	}
	return t.UTC(), nil
}

func (p *timeParser) parseText(text string) (time.Time, bool) {
	if t, ok := parseNumber(text, p.unit); ok && len(p.layouts) > 1 {
		return t, true
	}
	text = meridiem.Replace(text)
	for i, layout := range p.layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			p.layouts[0], p.layouts[i] = layout, p.layouts[0]
			return t, true
		}
	}
	return time.Time{}, false
}

// parseNumber reads a count of units since 1970, with no rounding.
func parseNumber(text string, unit time.Duration) (time.Time, bool) {
	parts := number.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	if unit == 0 {
		unit = unitByDigits[len(parts[1])]
	}
	whole, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || unit == 0 {
		return time.Time{}, false
	}
	billionths, _ := strconv.ParseInt((parts[2] + "000000000")[:9], 10, 64)
	perSecond := int64(time.Second / unit)
	return time.Unix(whole/perSecond, whole%perSecond*int64(unit)+billionths/perSecond).UTC(), true
}
