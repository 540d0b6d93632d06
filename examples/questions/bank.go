package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode drops a byte-order mark, and follows it if it says UTF-16.
func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// readBank reads a whole file of questions: the slow work that the cache saves.
func readBank(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(decode(file))
	if err != nil {
		return nil, err
	}
	bank := map[string]string{}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(content)), "\n")
	for i, line := range lines {
		id, text, _ := strings.Cut(line, "|")
		id, text = strings.TrimSpace(id), strings.TrimSpace(text)
		var problem string
		switch {
		case id == "" && text == "", strings.EqualFold(id+"|"+text, "id|text"):
			continue
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			problem = "this is not UTF-8 text; save the file as UTF-8"
		case id == "" || text == "":
			problem = "expected an id, a bar and the question, as in 7|Why?"
		case bank[id] != "":
			problem = fmt.Sprintf("the id %q is used twice", id)
		default:
			bank[id] = text
			continue
		}
		return nil, fmt.Errorf("%s: line %d: %s", path, i+1, problem)
	}
	if len(bank) == 0 {
		return nil, fmt.Errorf("%s holds no questions", path)
	}
	return bank, nil
}
