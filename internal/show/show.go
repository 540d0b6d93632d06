// Package show renders untrusted text for a terminal.
package show

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Key returns a key as it is if it reads as one plain word, and else quoted in
// Go syntax. The result holds no control character, and no two keys share one.
func Key(key string) string {
	unclear := func(r rune) bool { return r == ' ' || r == utf8.RuneError || !strconv.IsPrint(r) }
	if key == "" || key[0] == '"' || strings.ContainsFunc(key, unclear) {
		return strconv.Quote(key)
	}
	return key
}
