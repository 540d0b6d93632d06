package trace

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

var noon = time.Date(2024, 2, 1, 12, 4, 5, 0, time.UTC)

const (
	csvTrace    = "time,key,client\n2024-02-01T12:04:05Z,/é,c1\n2024-02-01T12:04:06Z,\"/a,b\",c2\n"
	accessTrace = `c1 - - [01/Feb/2024:13:04:05 +0100] "GET /é HTTP/1.1" 200 5
c1 - - [01/Feb/2024:12:04:05 +0000] "POST /cart HTTP/1.1" 200 5
c1 - - [01/Feb/2024:12:04:05 +0000] "-" 408 -
shop:443 c2 - Jo Doe [01/Feb/2024:12:04:06 +0000] "HEAD /a,b HTTP/2.0" 200 5 "-" "a \"b\" [c]"
`
	monitorTrace = `OK
1706789045.000000 [0 c1] "get" "/\xc3\xa9"
1706789045.500000 [0 [::1]:5] "SET" "k" "a \"b\"\n"
1706789046.000000 [3 c2] "HGET" "/a,b" "field"
`
)

var want = []Record{{Key: "/é", Time: noon, Client: "c1"}, {Key: "/a,b", Time: noon.Add(time.Second), Client: "c2"}}

func collect(r *Reader) (records []Record, err error) {
	for record, err := range r.Records() {
		if err != nil {
			return records, err
		}
		record.Line = 0
		records = append(records, record)
	}
	return records, nil
}

func read(text string, options Options) ([]Record, error) {
	return collect(NewReader("t", strings.NewReader(text), options))
}

func keysOf(t *testing.T, text string, options Options) (keys []string) {
	records, err := read(text, options)
	require.NoError(t, err, text)
	for _, record := range records {
		keys = append(keys, record.Key)
	}
	return keys
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func TestEveryFormatHoweverItWasSaved(t *testing.T) {
	for _, clean := range []string{csvTrace, accessTrace, monitorTrace} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		for _, text := range []string{
			clean, utf16, gzipped(clean), "\ufeff" + clean, "Export of 1 Feb\n\n" + clean, strings.TrimSpace(clean),
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", " \n\n"),
		} {
			records, err := collect(NewReader("t", iotest.OneByteReader(strings.NewReader(text)), Options{}))
			require.NoError(t, err, text)
			require.Equal(t, want, records, text)
		}
	}
}

func TestTables(t *testing.T) {
	for text, options := range map[string]Options{
		"sep=;\nClient IP; Cache_Key ;@TIMESTAMP;\nc1;/é;1706789045;\n;;;\nc2; /a,b;1706789046000;\n": {},
		"date\ttime\turl\tip\n2024-02-01\t12:04:05\t/é\tc1\n2024-02-01\t12:04:06\t/a,b\tc2\n":         {},
		"ts|key|ip|note\n1706789045|/é|c1|\"two\nlines\"\nts|key|ip|note\n1706789046|/a,b|c2\n":       {},
		"when;item;key;who\n01/02/2024 12:04:05;/é;x;c1\n1/2/24 12:04:06 PM;/a,b;x;c2\n": {
			KeyColumn: "Item", TimeColumn: "when", ClientColumn: "who", TimeFormat: "dmy",
		},
	} {
		records, err := read(text, options)
		require.NoError(t, err, text)
		require.Equal(t, want, records, text)
	}
	require.Equal(t, []string{"a,b", "c"}, keysOf(t, "Key\n\"a,b\"\nc\n", Options{}))
	require.Equal(t, []string{"a"}, keysOf(t, "Export,\nsize,key\n5,a\n", Options{}))
	require.Equal(t, []string{"a"}, keysOf(t, "time,key\nlate,a\n", Options{TimeColumn: NoColumn}))
}

func TestKeysWithSeparatorsStayKeys(t *testing.T) {
	for _, keys := range [][]string{
		{"a,b", "c,d"}, {"url,home", "url,cart"}, {"user,key,1", "user,key,2"}, {"a,b", "path,/c", "d,e"}, {"url,ip,a", "url,ip,b"},
		{"geo:1,2;3|4", `"x"`, "#1", "\xff"}, {"a", "key", "b"}, {"path", "a"}, {"user,1706789045"},
	} {
		require.Equal(t, keys, keysOf(t, strings.Join(keys, "\n"), Options{}))
	}
	require.Equal(t, []string{"time,key", "\x00"}, keysOf(t, "time,key\n\x00", Options{Format: Keys}))
}

func TestMonitorReadsEveryKeyOfACommand(t *testing.T) {
	require.Equal(t, []string{"a b", "\xff\n\"", "c"}, keysOf(t, `1.5 [0 lua] "MGET" "a b" "\xff\n\"" "c"`, Options{}))
}

func TestSpellingsOfTime(t *testing.T) {
	for text, format := range map[string]string{
		"2024-02-01 12:04:05.25": "", "2024-02-01T13:04:05,25+01:00": "", "2024/2/1 12:04:05.250 UTC": "",
		"01.02.2024 12:04:05.25": "", "Feb 1, 2024 12:04:05.25 pm": "", "1706789045,25": "", "1706789045250000": "",
		"2/1/2024 12:04:05.25": "mdy", "1706789045250.0": "ms", "12:04:05.25 on 1.2.24": "15:04:05 on 2.1.06",
	} {
		got, err := newTimeParser(format).parse(text)
		require.NoError(t, err)
		require.Equal(t, noon.Add(250*time.Millisecond), got, text)
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                                    "the trace holds no reads",
		"time,key\n":                            "the trace holds no reads",
		"a\n\n" + strings.Repeat("k", 4097):     "line 3: the key has 4097 bytes",
		"a\n" + strings.Repeat("k", MaxLine):    "line 2: longer than the limit",
		"PK\x03\x04\x00":                        "line 1: this is not text",
		`{"key":"a"}`:                           "line 1: JSON is not read",
		gzipped("a\nb\n")[:24]:                  "the compressed file is cut short",
		"time,item\n1,a":                        "line 1: this looks like a table",
		"2024-02-01 12:04:05,a":                 "line 1: this looks like a table",
		"a,b\nkey,c\nd,e":                       "line 2: this could be a header or a key",
		"url,home\nuser,1":                      "line 1: this could be a header or a key",
		"key,size\n\"a\nb\",5":                  "line 1: this could be a header or a key",
		"key,count\na,500":                      `line 1: the column "count" suggests totals`,
		"time,key,Key\n":                        "line 1: two columns are named",
		csvTrace + "1706789045,,c":              "line 4: the key is empty",
		csvTrace + "1706789045,a,b,c":           "line 4: the row has 4 cells",
		csvTrace + "Total":                      "line 4: the row has 1 cells",
		csvTrace + "1706789045,\"a,c\n1,b,c":    "line 4: a quote is misplaced",
		csvTrace + "01/02/2024 12:04:05,a,c":    `line 4: the time "01/02/2024 12:04:05" is unclear`,
		csvTrace + "45323.5,a,c":                `line 4: the time "45323.5" is unclear`,
		csvTrace + "0001-01-01T00:00:00Z,a,c":   "is not between 1970 and 2200",
		accessTrace + "c1 - - [01/Feb":          "line 5: not in the common or combined log format",
		monitorTrace + `1.5 [0 c] "GET" "cut\x`: "line 5: argument 2 is cut short",
	} {
		_, err := read(text, Options{})
		require.ErrorContains(t, err, want)
	}
}

func TestSkipBadLosesNoGoodRowAndCountsTheRest(t *testing.T) {
	text := strings.Replace(csvTrace, "\n", "\nsoon,a,c\n1706789045,\"open,c\n", 1)
	path := filepath.Join(t.TempDir(), "trace")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	r, err := Open(path, Options{SkipBad: true})
	require.NoError(t, err)
	defer r.Close()

	records, err := collect(r)
	require.NoError(t, err)
	require.Equal(t, want, records)
	require.Equal(t, Progress{Bytes: int64(len(text)), Size: int64(len(text)), Records: 2, Bad: 2}, r.Progress())
}
