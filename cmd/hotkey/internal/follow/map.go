package follow

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hotkey/hotkey/client"
)

const identifier = `"(?:[^"]|"")+"|[\pL_][\pL\pN_$]*`

var (
	tablePattern = regexp.MustCompile(`^\s*(?:(` + identifier + `)\.)?(` + identifier + `)\s*=\s*`)
	fieldPattern = regexp.MustCompile(`^\{(` + identifier + `)(\|[^{}]*)?\}`)
)

// Table names a table as the database stores its name. Schema may be empty.
type Table struct{ Schema, Name string }

// Map says which key, or which prefix of keys, depends on a row of a table.
type Map struct {
	Table  Table
	text   string
	head   string // what all its keys begin with
	fields []field
	prefix bool
}

// field is a column in a map, and the text that follows it.
type field struct {
	column string
	null   *string // how NULL is spelled, if such a row has a key at all
	tail   string
}

// ParseMap reads a map such as products=product:{id} or products=list:{category}:*.
// Names follow SQL: they fold to lower case unless they are in double quotes.
func ParseMap(text string) (*Map, error) {
	table := tablePattern.FindStringSubmatch(text)
	if table == nil {
		return nil, errors.New("it must begin with a table's name and =, as in products=product:{id}")
	}
	m := &Map{Table: Table{unquote(table[1]), unquote(table[2])}, text: text}
	template, literal := text[len(table[0]):], &m.head
	if template == "" {
		return nil, errors.New("no key follows the =")
	}
	for template != "" {
		used := 1
		switch first := template[0]; {
		case first == '\\' && len(template) > 1 && strings.ContainsAny(template[1:2], `\{}*,$`):
			*literal, used = *literal+template[1:2], 2
		case first == '*' && len(template) == 1:
			m.prefix = true
		case first == '*':
			return nil, errors.New(`a * makes a prefix, and must come last; write \* for a star in a key`)
		// As text, these two would make keys that nobody reads, with no sign of it.
		case first == ',' && tablePattern.MatchString(template[1:]):
			return nil, errors.New(`a comma does not part maps, so give each by itself; write \, for this comma in a key`)
		case strings.HasPrefix(template, "${"):
			return nil, errors.New(`a column takes no $, as in {id}; write \$ for this $ in a key`)
		case first == '{' || first == '}':
			match := fieldPattern.FindStringSubmatch(template)
			if match == nil {
				return nil, errors.New(`braces must hold a column's name, as in {id}; write \{ and \} for braces in a key`)
			}
			m.fields = append(m.fields, newField(match[1], match[2]))
			literal, used = &m.fields[len(m.fields)-1].tail, len(match[0])
		default:
			*literal += template[:1]
		}
		template = template[used:]
	}
	if len(m.head) > client.MaxKeyLen {
		return nil, fmt.Errorf("a key has at most %d bytes", client.MaxKeyLen)
	}
	return m, nil
}

func newField(name, fallback string) field {
	f := field{column: unquote(name)}
	if null, given := strings.CutPrefix(fallback, "|"); given {
		f.null = &null
	}
	return f
}

func unquote(name string) string {
	if strings.HasPrefix(name, `"`) {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' { // SQL folds no other letters
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

func (m *Map) String() string { return m.text }

// Columns returns the columns that the map's keys are made of.
func (m *Map) Columns() (columns []string) {
	for _, f := range m.fields {
		columns = append(columns, f.column)
	}
	return columns
}

// Row gives the text of each column of one version of a row.
type Row func(column string) (text []byte, kind Kind)

// Kind says what a source knows of a column's value.
type Kind uint8

// The kinds of value.
const (
	Unknown Kind = iota // the database did not send it
	Null
	Text
)

// name returns a row's key or prefix. It is Null for a row that has none.
func (m *Map) name(row Row) (string, Kind) {
	name := append(make([]byte, 0, 64), m.head...)
	for _, f := range m.fields {
		text, kind := row(f.column)
		if kind == Null && f.null != nil {
			text = []byte(*f.null)
		} else if kind != Text {
			return "", kind
		}
		if len(name)+len(text)+len(f.tail) > client.MaxKeyLen { // no client keeps such a key
			return "", Null
		}
		name = append(append(name, text...), f.tail...)
	}
	if len(name) == 0 && !m.prefix { // nor the empty one
		return "", Null
	}
	return string(name), Text
}
