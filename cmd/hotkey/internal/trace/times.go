package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	// A Unix time shows its unit by its number of digits.
	unitByDigits = map[int]string{9: "s", 10: "s", 13: "ms", 16: "us", 19: "ns"}
	number       = regexp.MustCompile(`^(\d+)(?:[.,](\d+))?$`)
	timeLike     = regexp.MustCompile(`\d:\d\d:\d\d|^1\d{9}(\d{3})*([.,]\d+)?$`)
	// date, clock, half of the day, and then an offset or else the name of a zone
	dateAndClock = regexp.MustCompile(`^\[?(.+?)(?:T|:|,? +)(\d?\d:\d\d:\d\d(?:[.,]\d+)?) ?([AP]M)?[ ,]?(?:([+-]\d\d):?(\d\d)?(?: \S+)?|([A-Z]*))\]?$`)
	meridiem     = strings.NewReplacer("\u202f", " ", "am", "AM", "pm", "PM")

	// The layouts of dates by --time-format, as 01/02/2024 could be either.
	dates = map[string][]string{
		"":    {"2006-1-2", "2/Jan/2006", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Mon, 2 Jan 2006"},
		"dmy": {"2/1/2006", "2-1-2006", "2.1.2006", "2/1/06", "2.1.06"},
		"mdy": {"1/2/2006", "1-2-2006", "1/2/06"},
	}
	// Hours east of UTC. Names such as CST and IST stand for several zones, and are left out.
	zones = map[string]int{"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}
)

// parseTime reads a time as --time-format says. With no zone it is in UTC.
func parseTime(text, format string) (time.Time, error) {
	t, zone, err := parseSpelling(meridiem.Replace(text), format)
	hours, known := zones[zone]
	switch {
	case err != nil:
		return t, fmt.Errorf("the time %.60q is unclear; use a form like 2024-02-01T15:04:05Z, or give --time-format: "+
			"dmy or mdy for 01/02/2024 15:04:05, s, ms, us or ns for a number, or a Go layout", text)
	case !known:
		return t, fmt.Errorf("the zone of the time %.60q is unclear; write its offset, such as +05:30", text)
	case t.Year() < 1970 || t.Year() > 2200:
		return t, fmt.Errorf("the time %.60q is not between 1970 and 2200; check --time-format, and that it has a year", text)
	}
	return t.Add(-time.Duration(hours) * time.Hour).UTC(), nil
}

// parseSpelling returns the name of the zone, if the time has yet to be moved by it.
func parseSpelling(text, format string) (t time.Time, zone string, err error) {
	layouts, unit := dates[format], ""
	if slices.Contains([]string{"s", "ms", "us", "ns"}, format) {
		layouts, unit = dates[""], format
	} else if layouts == nil {
		// Go takes the name of any zone for UTC.
		if t, err = time.ParseInLocation(meridiem.Replace(format), text, time.UTC); !strings.Contains(format, "07") {
			zone, _ = t.Zone()
		}
		return t, zone, err
	}
	for _, common := range []string{time.RFC3339, time.DateTime, "02/Jan/2006:15:04:05 -0700"} {
		if t, err = time.Parse(common, text); err == nil {
			return t, "", nil
		}
	}
	if p := number.FindStringSubmatch(text); p != nil {
		since, err := time.ParseDuration(p[1] + "." + p[2] + cmp.Or(unit, unitByDigits[len(p[1])], "?"))
		return time.Unix(0, int64(since)), "", err
	}
	if p := dateAndClock.FindStringSubmatch(text); p != nil {
		clock := " 15:04:05 -0700"
		if p[3] != "" {
			clock = " 3:04:05PM -0700"
		}
		text = p[1] + " " + p[2] + p[3] + " " + cmp.Or(p[4], "+00") + cmp.Or(p[5], "00")
		for _, date := range layouts {
			if t, err = time.Parse(date+clock, text); err == nil {
				return t, p[6], nil
			}
		}
	}
	return t, "", err
}
