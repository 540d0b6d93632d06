package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "bank.txt")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAQuestionIsCachedAfterTenReads(t *testing.T) {
	var out strings.Builder
	ids := strings.Repeat("1\n", 12) + "2\n\n9\n"
	require.NoError(t, run(t.Context(), save(t, "1|Why?\n2|\x1b[2J\n"), strings.NewReader(ids), &out))
	require.Equal(t, strings.Repeat("file    1: Why?\n", 10)+strings.Repeat("memory  1: Why?\n", 2)+
		`file    2: "\x1b[2J"`+"\nfile    9: (no such question)\n", out.String())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("1|Où?\r\n2|a || b\r\n")
	require.NoError(t, err)
	for _, content := range []string{
		"1|Où?\n2|a || b",
		"\ufeff1|Où?\r\n\ufeff2|a || b\r\n",
		"1|Où?\r2|a || b\r",
		"ID | Text\n\n 1 | Où? \n \t\n2|a || b\n|\n",
		utf16,
	} {
		bank, err := readBank(save(t, content))
		require.NoError(t, err, "%q", content)
		require.Equal(t, map[string]string{"1": "Où?", "2": "a || b"}, bank, "%q", content)
	}
}

func TestBadFilesNameTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"1|a\r\n\r\n1|b": `line 3: the id "1" is used twice`,
		"1|a\n2,b":       "line 2: expected an id, a bar",
		"1|O\xf9?":       "line 1: this is not UTF-8",
		"\n":             "holds no questions",
	} {
		_, err := readBank(save(t, content))
		require.ErrorContains(t, err, want)
	}
}
