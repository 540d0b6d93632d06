// Package rulesfile reads and writes an app's rules as YAML.
package rulesfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hotkey/hotkey/detector"
)

// MaxSize is the size limit of a file, which fits the most and longest rules.
const MaxSize = 20 << 20

// File is the content of a rules file.
type File struct {
	App string
	// Version is that of the rules which the file was edited from, if it names one.
	Version *uint64
	Rules   *detector.Rules
}

// Load reads the file at path.
func Load(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	return Parse(path, f)
}

// Parse reads a file. Errors read "name: line 4: threshold: problem".
func Parse(name string, r io.Reader) (file File, err error) {
	root, err := readDocument(r)
	if err == nil {
		file, err = parseFile(root)
	}
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

func readDocument(r io.Reader) (*yaml.Node, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("line 1: the file is empty; it needs app and rules")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case isBlank(document.Content[0]): // a stray "---"
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; give each app a file of its own", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// readText refuses what is not text itself, as the YAML parser would name no line.
func readText(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	if err := checkMarks(text); err != nil {
		return nil, err
	}
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' && r != '\n' }
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.ContainsFunc(line, isControl) {
			return nil, fmt.Errorf("line %d: this is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return text, nil
}
