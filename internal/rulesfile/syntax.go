package rulesfile

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"

	"go.yaml.in/yaml/v3"
)

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError names the line with which the text begins to fail as it does. The
// parser's own line is often where the enclosing list began, far above the mistake.
func syntaxError(text []byte, err error) error {
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := sort.Search(len(ends), func(lines int) bool { return decodeAll(text[:ends[lines]]).Error() == err.Error() })
	problem := parserPrefix.ReplaceAllString(err.Error(), "")
	return fmt.Errorf(`line %d: %s (not valid YAML: indent with spaces, and quote text such as "product:")`, line, problem)
}

// decodeAll returns what stops the parser, which is io.EOF for valid YAML.
func decodeAll(text []byte) (err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		err = decoder.Decode(new(yaml.Node))
	}
	return err
}
