package rulesfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/show"
)

// maxValue fits any key in base64. Aliases could have a longer value parsed for every rule.
const maxValue = 2 * detector.MaxKeyLen

// section is a YAML mapping with known fields. It keeps the first fault found in it.
type section struct {
	line   int
	fields map[string]entry
	err    error
}

type entry struct {
	line  int
	value *yaml.Node
}

func newSection(node *yaml.Node, what string, known ...string) *section {
	s := &section{line: node.Line, fields: map[string]entry{}}
	if node = resolve(node); node.Kind != yaml.MappingNode {
		s.err = fmt.Errorf(`line %d: %s must consist of "field: value" lines, with the fields %s`, s.line, what, strings.Join(known, ", "))
		return s
	}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		first, duplicate := s.fields[name]
		s.fields[name] = entry{pair[0].Line, resolve(pair[1])}
		if duplicate {
			s.refuse(name, fmt.Sprintf("duplicate: line %d already sets it", first.line))
		} else if !slices.Contains(known, name) {
			s.refuse(name, "unknown field; "+suggest(name, what, known))
		}
	}
	return s
}

func (s *section) has(name string) bool { return s.value(name) != nil }

func (s *section) value(name string) *yaml.Node { return s.fields[name].value }

// refuse records a fault at the field's line, or at the section's if the field is absent.
func (s *section) refuse(name, problem string) {
	line := s.line
	if s.has(name) {
		line = s.fields[name].line
	}
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %.80s: %s", line, show.Key(name), problem)
	}
}

// field parses a field's text, or returns the zero value if the field is absent.
func field[T any](s *section, name string, parse func(string) (T, error)) (value T) {
	if !s.has(name) {
		return value
	}
	text, err := scalar(s.value(name))
	if err == nil {
		value, err = parse(text)
	}
	if err != nil {
		s.refuse(name, err.Error())
	}
	return value
}

// scalar returns a value as it was written, so that 007 and true stay text.
func scalar(node *yaml.Node) (string, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("needs a single value; quote text that has brackets or braces")
	case len(node.Value) > maxValue:
		return "", fmt.Errorf("is longer than %d bytes", detector.MaxKeyLen)
	case node.Tag == "!!binary":
		raw, err := base64.StdEncoding.DecodeString(node.Value)
		return string(raw), err
	case !strings.HasPrefix(node.Tag, "!!"):
		return "", errors.New(`quote text that begins with "!"`)
	case isBlank(node):
		return "", errors.New("has no value")
	case node.Tag == "!!null": // most likely a value that a template or script lacked
		return "", fmt.Errorf("has no value; write %q for that text", node.Value)
	}
	return node.Value, nil
}

func isBlank(node *yaml.Node) bool { return node.Tag == "!!null" && node.Value == "" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// suggest takes a name for a misspelling of the field that begins or ends like it.
func suggest(name, what string, known []string) string {
	name = strings.ToLower(name)
	for _, candidate := range known {
		if strings.HasPrefix(name, candidate[:2]) || strings.HasSuffix(name, candidate[len(candidate)/3:]) {
			return "did you mean " + candidate + "?"
		}
	}
	return fmt.Sprintf("the fields of %s are %s", what, strings.Join(known, ", "))
}
