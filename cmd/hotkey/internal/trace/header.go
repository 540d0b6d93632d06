package trace

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const separators = "\t,;|"

// The names of columns, best first, as fold leaves them.
var (
	keyNames    = []string{"key", "cachekey", "rediskey", "keyname", "url", "uri", "requesturi", "path"}
	timeNames   = []string{"time", "timestamp", "ts", "datetime", "timeutc", "eventtime", "date"}
	clientNames = []string{"client", "clientid", "clientip", "ip", "remoteaddr"}
	totalNames  = []string{"count", "hits", "reads", "requests"}
)

var namePattern = regexp.MustCompile(`^[\pL@#_][\pL\pN _.()%-]*$|^$`)

// header says where a table has what. An absent column is -1.
type header struct {
	names                   []string
	separator               rune
	key, time, date, client int
}

// findHeader reads a line as a header, if it names a column of keys.
func findHeader(text string, options Options) (header, bool) {
	for _, separator := range separators {
		names, _ := split(text, separator)
		if key := column(names, options.KeyColumn, keyNames); key >= 0 {
			return header{
				names:     names,
				separator: separator,
				key:       key,
				time:      column(names, options.TimeColumn, timeNames),
				date:      column(names, "date", nil),
				client:    column(names, options.ClientColumn, clientNames),
			}, true
		}
	}
	return header{}, false
}

// couldBeHeader is false for a key such as "url,home" above others of its kind,
// and for one that holds more than names.
func (h header) couldBeHeader(above, below []line) bool {
	if len(h.names) == 1 && (len(above) > 0 || fold(h.names[0]) != "key") {
		return false
	}
	return (h.time >= 0 || areNames(h.names)) && !slices.ContainsFunc(slices.Concat(above, below), func(l line) bool {
		cells, _ := split(l.text, h.separator)
		return len(cells) > h.key && cells[h.key] == h.names[h.key] && (len(cells) == 1 || !slices.Equal(cells, h.names))
	})
}

// mustBeHeader is true if the names, or the shape of the lines around them, leave no doubt.
func (h header) mustBeHeader(above, below []line) bool {
	if h.time >= 0 || h.client >= 0 {
		return true
	}
	isRow := func(l line) bool {
		cells, _ := split(l.text, h.separator)
		return len(cells) == len(h.names) && cells[len(cells)-1] != ""
	}
	isRagged := func(l line) bool {
		cells, _ := split(l.text, h.separator)
		return len(cells) != len(h.names)
	}
	return fold(h.names[h.key]) == "key" && !slices.ContainsFunc(above, isRow) && !slices.ContainsFunc(below, isRagged)
}

func (h header) check(options Options) error {
	for _, chosen := range []string{options.TimeColumn, options.ClientColumn} {
		if chosen != "" && chosen != NoColumn && column(h.names, chosen, nil) < 0 {
			return fmt.Errorf("no column %q among %.40q", chosen, h.names)
		}
	}
	if totals := column(h.names, "", totalNames); totals >= 0 && options.KeyColumn == "" {
		return fmt.Errorf("the column %q suggests totals, but a trace has a row for each read; if this one has, give --key-column", h.names[totals])
	}
	for _, used := range []int{h.key, h.time, h.client} {
		if used >= 0 && column(h.names[used+1:], h.names[used], nil) >= 0 {
			return fmt.Errorf("two columns are named %.40q; rename one", h.names[used])
		}
	}
	return nil
}

// column finds the chosen name, or without a choice the best of the usual ones.
func column(names []string, chosen string, usual []string) int {
	switch chosen {
	case NoColumn:
		return -1
	case "":
	default:
		usual = []string{fold(chosen)}
	}
	for _, want := range usual {
		if i := slices.IndexFunc(names, func(name string) bool { return fold(name) == want }); i >= 0 {
			return i
		}
	}
	return -1
}

// fold makes "Cache Key", "cache_key" and "cacheKey" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" _-@#()\u00a0", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func areNames(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !namePattern.MatchString(cell) })
}

// split returns the trimmed cells of one row.
func split(row string, separator rune) (cells []string, err error) {
	if strings.Contains(row, `"`) {
		reader := csv.NewReader(strings.NewReader(strings.TrimRight(row, " ")))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		// Tab-separated files are mostly written with no regard for quotes.
		reader.LazyQuotes = separator == '\t'
		if cells, err = reader.Read(); err != nil {
			return nil, err
		}
	} else {
		cells = strings.Split(row, string(separator))
	}
	for i := range cells {
		cells[i] = trim(cells[i])
	}
	return cells, nil
}
