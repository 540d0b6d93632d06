package rulesfile

import (
	"bytes"
	"fmt"

	"github.com/hotkey/hotkey/detector"
)

// The YAML parser builds a whole document before we see any of it, at some
// hundreds of bytes for each item. So a file's items are bounded first, by the
// marks that could begin one. A rule needs up to 24.
const (
	marksPerRule = 100
	maxMarks     = 2 * marksPerRule * detector.MaxRules
	// The parser compares each %TAG directive with all the others.
	maxTagDirectives = 100
)

func checkMarks(text []byte) error {
	if countMarks(text) > maxMarks {
		return fmt.Errorf("the file has more than %d lines, commas, brackets and fields, which is too many for the limit of %d rules", maxMarks, detector.MaxRules)
	}
	if bytes.Count(text, []byte("%TAG "))+bytes.Count(text, []byte("%TAG\t")) > maxTagDirectives {
		return fmt.Errorf("the file has more than %d %%TAG directives", maxTagDirectives)
	}
	return nil
}

// countMarks also counts those inside quotes, which only a parser could tell.
func countMarks(text []byte) (marks int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{', '\n':
			marks++
		case '#':
			if i == 0 || text[i-1] != '#' { // a row of them begins one comment
				marks++
			}
		case '-', ':', '?':
			// Any line break or space may follow, and some are not ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] == "\u0085"[0] || text[i+1] == "\u2028"[0] {
				marks++
			}
		}
	}
	return marks
}
