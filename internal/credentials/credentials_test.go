package credentials_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
)

const first, second = "Zm9yIHRlc3RzIG9ubHk+/w==", "0123456789abcdef"

func TestAListReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := first + "\nshop:" + second
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean + "\r\n")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            clean,
		"trailing newline": clean + "\n\n",
		"CRLF":             strings.ReplaceAll(clean+"\n", "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean+"\n", "\n", "\r"),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"commas":           first + ", shop:" + second + ",",
		"notes":            "# made in May, by me\n\t" + first + " \n\nshop: " + second,
	} {
		file := filepath.Join(t.TempDir(), "tokens")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		entries, err := credentials.List("", file)
		require.NoError(t, err, name)
		require.Equal(t, []credentials.Entry{{Value: first}, {Name: "shop", Value: second}}, entries, name)
	}
}

func TestABadEntryIsRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"\nhunter2":             "line 2: the value has 7 characters",
		"shop " + second:        "no space",
		`"` + second + `"`:      "quote",
		"a:b:" + second:         "colon",
		first + ":" + second:    "the name before the colon",
		second + " # old token": "no space",
	} {
		_, err := credentials.List(text, "")
		require.ErrorContains(t, err, want)
		for _, secret := range []string{first, second, "hunter2"} {
			require.NotContains(t, err.Error(), secret)
		}
	}
	_, err := credentials.List("", t.TempDir())
	require.ErrorContains(t, err, "not a regular file")
}

func TestATokenLeavesLoopbackOnlyEncryptedOrOnRequest(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, trial.Write(dir, nil, nil))
	loopback, elsewhere := []string{"127.0.0.1:1", "[::1]:1", "localhost:1"}, []string{"192.0.2.1:1", "localhost.example:1"}

	require.NoError(t, credentials.Caller{Token: first}.Check(loopback))
	for _, address := range elsewhere {
		_, err := credentials.Caller{Token: first}.DialOptions(address)
		require.ErrorIs(t, err, credentials.ErrPlaintextToken)
	}
	require.NoError(t, credentials.Caller{}.Check(elsewhere))
	require.NoError(t, credentials.Caller{Token: first, PlaintextToken: true}.Check(elsewhere))
	require.NoError(t, credentials.Caller{Token: first, TLSFiles: credentials.TLSFiles{CA: filepath.Join(dir, trial.CA)}}.Check(elsewhere))
}
