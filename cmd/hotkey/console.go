package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/internal/wire"
)

// console is where a command prints: results to out, and all else to err.
type console struct{ out, err io.Writer }

// print prints a result as its text, or as one line of JSON.
func (c console) print(asJSON bool, result fmt.Stringer) error {
	if asJSON {
		return json.NewEncoder(c.out).Encode(result)
	}
	_, err := io.WriteString(c.out, result.String())
	return err
}

func (c console) note(format string, args ...any) { fmt.Fprintf(c.err, format+"\n", args...) }

// jsonArray prints one line of JSON, an element at a time.
type jsonArray struct {
	out    *bufio.Writer // whose first error comes back from each later call
	length int
}

func newJSONArray(out io.Writer) *jsonArray { return &jsonArray{out: bufio.NewWriterSize(out, 64<<10)} }

func (a *jsonArray) add(element any) error {
	encoded, err := json.Marshal(element)
	if err == nil {
		_, _ = a.out.WriteString(ifElse(a.length == 0, "[", ","))
		_, err = a.out.Write(encoded)
		a.length++
	}
	return err
}

func (a *jsonArray) close() error {
	_, _ = a.out.WriteString(ifElse(a.length == 0, "[]\n", "]\n"))
	return a.out.Flush()
}

// terminalSize returns zeros unless w is a terminal that can be redrawn.
func terminalSize(w io.Writer) (width, height int) {
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		width, height, _ = term.GetSize(int(file.Fd()))
	}
	return max(width, 0), max(height, 0)
}

func isTerminal(w io.Writer) bool {
	width, _ := terminalSize(w)
	return width > 0
}

// table aligns rows of tab-separated cells.
func table(rows ...string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, row)
	}
	w.Flush()
	return text.String()
}

// jsonKey is a key in JSON, which cannot hold every string: one that is not
// UTF-8 is in key_bytes, as base64.
type jsonKey struct {
	Key      string `json:"key,omitempty"`
	KeyBytes []byte `json:"key_bytes,omitempty"`
}

func keyOf(m wire.Keyed) jsonKey { return jsonKey{m.GetKey(), m.GetKeyBytes()} }

func (k jsonKey) raw() string { return k.Key + string(k.KeyBytes) }

// duration is spelt as in a rules file, in JSON too.
type duration time.Duration

// roundedDuration is to the second, and never negative, as clocks that differ could make it.
func roundedDuration(d time.Duration) duration { return duration(max(d, 0).Round(time.Second)) }

func (d duration) String() string { return rulesfile.FormatDuration(time.Duration(d)) }

func (d duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// byteSize is spelt like 256MiB.
type byteSize int64

func (b byteSize) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(b)), " ", "") }

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if *b = byteSize(size); err != nil || *b <= 0 {
		return fmt.Errorf("%q is not a size such as 256MiB or 2GB", text)
	}
	return nil
}

// enumName turns MEMBER_STATE_SERVING into serving.
func enumName(value fmt.Stringer) string {
	name := value.String()
	return strings.ToLower(name[strings.LastIndex(name, "_")+1:])
}
