// Package credentials reads tokens, secrets and certificates, and presents them
// to a node. Its errors never quote a secret.
package credentials

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hotkey/hotkey/internal/wire"
)

const (
	// minLength rules out passwords that could be guessed, as nothing slows a guesser down.
	minLength   = 16
	maxFileSize = 1 << 20
)

// Entry is a token or a secret, written VALUE or NAME:VALUE.
type Entry struct{ Name, Value string }

// List returns the entries of a text, or of a file if one is named. They stand
// one a line or between commas, and # begins a comment line.
func List(text, file string) ([]Entry, error) {
	if file == "" {
		return parse(text)
	}
	if text != "" {
		return nil, errors.New("give a value or a file, not both")
	}
	content, err := ReadFile(file)
	if err != nil {
		return nil, err
	}
	entries, err := parse(string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return entries, nil
}

func parse(text string) (entries []Entry, err error) {
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for field := range strings.SplitSeq(line, ",") {
			if strings.TrimSpace(field) == "" {
				continue
			}
			entry, err := parseEntry(field)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func parseEntry(field string) (Entry, error) {
	name, value, named := strings.Cut(field, ":")
	if !named {
		name, value = "", name
	}
	entry := Entry{strings.TrimSpace(name), strings.TrimSpace(value)}
	unfit := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`:"'`, r) }
	switch {
	case named && wire.CheckName("token", entry.Name) != nil:
		return Entry{}, errors.New("the name before the colon must be letters, digits, dots, dashes or underscores")
	case strings.ContainsFunc(entry.Value, unfit):
		return Entry{}, errors.New("write VALUE or NAME:VALUE, in ASCII, with no space, quote or colon in the value")
	case len(entry.Value) < minLength:
		return Entry{}, fmt.Errorf("the value has %d characters, and needs at least %d; `openssl rand -hex 32` makes a good one", len(entry.Value), minLength)
	}
	return entry, nil
}

// ReadFile returns a file's text, with plain line ends. It refuses a pipe, which
// would be empty when it is read again for changes.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFileSize>>20)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(transform.NewReader(f, unicode.BOMOverride(transform.Nop)))
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}
