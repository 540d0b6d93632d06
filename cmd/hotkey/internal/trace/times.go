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
	// What is around the clock: a separator, the half of the day, and an offset or a zone.
	spelling = regexp.MustCompile(`(T|:|,? +)\d?\d:\d\d:\d\d(?:[.,]\d+)?(\pZ?(?i:[ap]m))?([ ,]?)(?:([+-]\d\d:?\d*)( \S+)?|([A-Z]*))$`)
	// By --time-format, as 01/02/2024 could be either.
	dates = map[string][]string{
		"":    {"2006-1-2", "2/Jan/2006", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Mon, 2 Jan 2006"},
		"dmy": {"2/1/2006", "2-1-2006", "2.1.2006", "2/1/06", "2.1.06"},
		"mdy": {"1/2/2006", "1-2-2006", "1/2/06"},
	}
	// Hours east of UTC. CST and IST each stand for several zones.
	zones = map[string]int{"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}
)

// times reads times as --time-format says.
type times struct {
	format       string
	layout, zone string // of the last, as the next is mostly spelt alike
	// The last that was read. A log with whole seconds repeats it.
	text string
	time time.Time
}

func (c *times) parse(text string) (time.Time, error) {
	if text == c.text && text != "" {
		return c.time, nil
	}
	t, zone, err := c.parseLocal(text)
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
	c.text, c.time = text, t.Add(-time.Duration(hours)*time.Hour).UTC()
	return c.time, nil
}

// parseLocal returns the name of the zone apart, as Go takes any name for UTC.
func (c *times) parseLocal(text string) (t time.Time, zone string, err error) {
	layouts, unit := dates[c.format], ""
	if slices.Contains([]string{"s", "ms", "us", "ns"}, c.format) {
		layouts, unit = dates[""], c.format
	} else if layouts == nil {
		if t, err = time.ParseInLocation(c.format, text, time.UTC); !strings.Contains(c.format, "07") {
			zone, _ = t.Zone()
		}
		return t, zone, err
	}
	if text = strings.Trim(text, "[]"); strings.Trim(text, "0123456789.,") == "" {
		whole, fraction, _ := strings.Cut(strings.Replace(text, ",", ".", 1), ".")
		since, err := time.ParseDuration(whole + "." + fraction + cmp.Or(unit, unitByDigits[len(whole)], "?"))
		return time.Unix(0, int64(since)), "", err
	}
	if t, err = time.Parse(c.layout, text); err == nil {
		return t, c.zone, nil
	}
	p := spelling.FindStringSubmatch(text)
	if p == nil {
		return t, "", err
	}
	clock := "15:04:05"
	if p[2] != "" {
		clock = "3:04:05" + strings.NewReplacer("A", "P", "a", "p").Replace(p[2])
	}
	offset := map[int]string{3: "-07", 5: "-0700", 6: "-07:00"}[len(p[4])]
	if p[5] != "" {
		offset += " MST"
	}
	for i := 0; err != nil && i < len(layouts); i++ {
		c.layout, c.zone = layouts[i]+p[1]+clock+p[3]+offset+p[6], p[6]
		t, err = time.Parse(c.layout, text)
	}
	return t, c.zone, err
}
