package wire

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"unicode/utf8"

	"github.com/hotkey/hotkey/detector"
)

// MaxAnswerBytes is what a caller must be ready to receive: a list of all hot
// keys can be larger than gRPC's default.
const MaxAnswerBytes = 256 << 20

// pageBytes keeps a list of keys well under gRPC's limit of 4 MiB a message.
const pageBytes = 256 << 10

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckName checks the name of an app, a node or a cluster, as kind says.
func CheckName(kind, name string) error {
	if name == "" {
		return fmt.Errorf("the %s name is empty", kind)
	}
	if !namePattern.MatchString(name) {
		return fmt.Errorf("the %s name %.140q must be 1 to 128 letters, digits, dots, dashes or underscores, and begin with a letter or digit", kind, name)
	}
	return nil
}

// Twin returns a key as a string field and its bytes twin, one of them empty.
// Invalid UTF-8 in a string field would end the whole stream.
func Twin(key string) (string, []byte) {
	if utf8.ValidString(key) {
		return key, nil
	}
	return "", []byte(key)
}

// Twins is Twin for a list.
func Twins(keys []string) (texts []string, raws [][]byte) {
	for _, key := range keys {
		if text, raw := Twin(key); raw == nil {
			texts = append(texts, text)
		} else {
			raws = append(raws, raw)
		}
	}
	return texts, raws
}

// Keyed is a message with a key and its bytes twin.
type Keyed interface {
	GetKey() string
	GetKeyBytes() []byte
}

// Key returns the key of a message that a node made.
func Key(m Keyed) string { return m.GetKey() + string(m.GetKeyBytes()) }

// CheckedKey returns the key of a message that a user made.
func CheckedKey(m Keyed) (string, error) {
	if m.GetKey() != "" && len(m.GetKeyBytes()) > 0 {
		return "", errors.New("set key or key_bytes, not both")
	}
	key := Key(m)
	return key, detector.CheckKey(key)
}

// CheckKeys checks every key of a list.
func CheckKeys(keys []string) error {
	for i, key := range keys {
		if err := detector.CheckKey(key); err != nil {
			return fmt.Errorf("key %d: %w", i+1, err)
		}
	}
	return nil
}

// Strings converts keys from their wire form.
func Strings(raws [][]byte) []string {
	keys := make([]string, len(raws))
	for i, raw := range raws {
		keys[i] = string(raw)
	}
	return keys
}

// Bytes converts keys to their wire form.
func Bytes(keys []string) [][]byte {
	raws := make([][]byte, len(keys))
	for i, key := range keys {
		raws[i] = []byte(key)
	}
	return raws
}

// Pages splits keys into lists that each fit in a message.
func Pages(keys []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		start, size := 0, 0
		for i, key := range keys {
			if size += len(key) + 16; size >= pageBytes || i == len(keys)-1 {
				if !yield(keys[start : i+1 : i+1]) {
					return
				}
				start, size = i+1, 0
			}
		}
	}
}
