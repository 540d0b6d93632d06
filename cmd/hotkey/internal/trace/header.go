package trace

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The roles that a column can have.
const (
	keyColumn = iota
	timeColumn
	clientColumn
	opColumn
	countColumn
	dateColumn  // completes a time of day
	queryColumn // completes the key of a W3C log
)

// roles has the names of each role's column as fold leaves them, best first. If
// none is there, a column that hints at the role is asked about.
var roles = [...]struct {
	flag, names string
	hintInName  *regexp.Regexp
	hintInCell  func(string) bool
}{
	keyColumn:    {flag: "key", names: "key cachekey rediskey keyname url uri requesturi path csuristem"},
	timeColumn:   {"time", "time timestamp ts datetime timeutc eventtime optime date", timeHints, timeLike.MatchString},
	clientColumn: {flag: "client", names: "client clientid clientip ip remoteaddr cip"},
	opColumn:     {"op", "op operation command cmd method httpmethod requestmethod csmethod", opHints, isOperation},
	countColumn:  {"count", "count opcount reads requests", countHints, nil},
	dateColumn:   {names: "date"},
	queryColumn:  {names: "csuriquery"},
}

var (
	timeHints  = regexp.MustCompile(`time|epoch|^(t|at|when|clock|tick|offset|sec(ond)?s?|ms)$`)
	timeLike   = regexp.MustCompile(`\d:\d\d:\d\d|^1\d{9}(\d{3})*([.,]\d+)?$`)
	opHints    = regexp.MustCompile(`operation|command|cmd|^(op(type|code|name)|(cache|redis)op|(request|event|access)type|verb|action|rw|(is)?(read|write)|writes|sets)$`)
	countHints = regexp.MustCompile(`(^|[^c])count([^ry]|$)|(cnt|hits|reads|requests|accesses|views|calls)$|^(n|num|(num)?(ops|gets)|qty|quantity|total|times|weight|freq.*|repeat.*|occurrences)$`)
	filler     = strings.NewReplacer(" ", "", "_", "", "-", "", "@", "", "#", "", "(", "", ")", "", "\u00a0", "")
	notName    = regexp.MustCompile(`^[^\pL@#_]|[^\pL\pN _.()%@#-]`)
)

// header says where a table has what.
type header struct {
	names     []string
	separator rune
	at        [len(roles)]int    // -1 for a role that no column has
	chosen    [len(roles)]string // by the user
}

// findHeader reads a line as a header. It returns one with no names if the line
// is none, and an error too if it is a header but for the column of keys.
func findHeader(text string, o Options) (h header, err error) {
	h.chosen = [len(roles)]string{o.KeyColumn, o.TimeColumn, o.ClientColumn, o.OpColumn, o.CountColumn}
	separators := "\t,;|"
	if fields, w3c := strings.CutPrefix(text, w3cFields); w3c {
		text, separators = trim(fields), " "
	}
	for _, h.separator = range separators {
		h.names, _ = split(text, h.separator)
		for role := range roles {
			h.at[role] = h.find(role)
		}
		allNames := !slices.ContainsFunc(h.names, notName.MatchString)
		if h.has(keyColumn) && (allNames || h.has(timeColumn) || o.Format == CSV) {
			return h, nil
		} else if allNames && slices.Max(h.at[:]) >= 0 && len(h.names) > 1 {
			err = errNoHeader
		}
	}
	return header{}, err
}

func (h header) find(role int) int {
	for _, want := range strings.Fields(cmp.Or(fold(h.chosen[role]), roles[role].names)) {
		if i := slices.IndexFunc(h.names, func(name string) bool { return fold(name) == want }); i >= 0 && want != "none" {
			return i
		}
	}
	return -1
}

func (h header) has(role int) bool { return h.at[role] >= 0 }

// mustBeHeader is true if it names a second column that we know, or else is the
// first line and calls its column a key, as no line below does.
func (h header) mustBeHeader(first bool, below []line) bool {
	name := h.names[h.at[keyColumn]]
	return slices.Max(h.at[timeColumn:]) >= 0 ||
		first && strings.Contains(fold(name), "key") && !slices.Contains(h.cells(below, h.at[keyColumn]), name)
}

// cells returns one column of some rows.
func (h header) cells(rows []line, column int) (found []string) {
	for _, row := range rows {
		if cells, _ := split(row.text, h.separator); column < len(cells) {
			found = append(found, cells[column])
		}
	}
	return found
}

// check refuses a header under which the rows could be miscounted.
func (h header) check(rows []line) error {
	for role, r := range roles {
		if h.chosen[role] != "" && fold(h.chosen[role]) != "none" && !h.has(role) {
			return fmt.Errorf("--%s-column: no column %q among %.40q", r.flag, h.chosen[role], h.names)
		}
		for i, name := range h.names {
			switch {
			case h.has(role) && i != h.at[role] && fold(name) == fold(h.names[h.at[role]]):
				return fmt.Errorf("two columns are named %.40q; rename one", name)
			case h.has(role) || h.chosen[role] != "" || r.hintInName == nil || slices.Contains(h.at[:], i):
			case r.hintInName.MatchString(fold(name)) || r.hintInCell != nil && slices.ContainsFunc(h.cells(rows, i), r.hintInCell):
				return fmt.Errorf("the column %.40[1]q may hold each row's %[2]s; give --%[2]s-column %.40[1]q, or --%[2]s-column none", name, r.flag)
			}
		}
	}
	if h.has(countColumn) && !h.has(timeColumn) && h.chosen[countColumn] == "" {
		return fmt.Errorf("the column %.40[1]q suggests totals, which do not say when keys were read; "+
			"if the rows are in the order of the reads, give --count-column %.40[1]q, or --count-column none", h.names[h.at[countColumn]])
	}
	return nil
}

// fold makes "Cache Key", "cache_key" and "cacheKey" one name.
func fold(name string) string { return strings.ToLower(filler.Replace(name)) }

// split returns the trimmed cells of one row.
func split(row string, separator rune) (cells []string, err error) {
	switch {
	case separator == ' ':
		cells = w3cCell.FindAllString(row, -1)
	case strings.Contains(row, `"`):
		reader := csv.NewReader(strings.NewReader(strings.TrimRight(row, " ")))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		reader.LazyQuotes = separator == '\t' // such files are mostly written with no regard for quotes
		cells, err = reader.Read()
	default:
		cells = strings.Split(row, string(separator))
	}
	for i := range cells {
		cells[i] = trim(cells[i])
	}
	return cells, err
}
