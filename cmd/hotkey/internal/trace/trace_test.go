package trace

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

var noon = time.Date(2024, 2, 1, 12, 4, 5, 0, time.UTC)

const (
	csvTrace    = "time,key,client\n2024-02-01T12:04:05Z,/é,c1\n2024-02-01T12:04:06Z,\"/a,b\",c2\n"
	accessTrace = `c1 - - [01/Feb/2024:13:04:05 +0100] "GET /é HTTP/1.1" 200 5
c1 - - [01/Feb/2024:12:04:05 +0000] "OPTIONS /cart HTTP/1.1" 200 5
c1 - - [01/Feb/2024:12:04:05 +0000] "-" 408 -
,,,
shop:443 c2 - Jo Doe [01/Feb/2024:12:04:06 +0000] "HEAD /a,b HTTP/2.0" 200 5 "-" "a \"b\" [c]"
`
	monitorTrace = `OK
1706789045.000000 [0 c1] "get" "/\xc3\xa9"
1706789045.500000 [0 [::1]:5] "ECHO" "k" "a \"b\"\n"
1706789046.000000 [3 c2] "HGET" "/a,b" "field"
`
)

var want = []Record{{Key: "/é", Count: 1, Time: noon, Client: "c1"}, {Key: "/a,b", Count: 1, Time: noon.Add(time.Second), Client: "c2"}}

func collect(r *Reader) (records []Record, err error) {
	for record, err := range r.Records(context.Background()) {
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
	require.Equal(t, []string{"a"}, keysOf(t, "Export,\nsize,key\n5,a\n", Options{Format: CSV}))
	require.Equal(t, []string{"a"}, keysOf(t, "time,key\nlate,a\n", Options{TimeColumn: "none"}))
}

func TestKeysWithSeparatorsStayKeys(t *testing.T) {
	for _, keys := range [][]string{
		{"a,b", "c,d"}, {"a,b", "path,/c", "d,e"}, {"geo:48.85,2.35", "tile:1,2,3"}, {"search:red shoes", "search:teapot"},
		{"user:1|tenant:2", "p:1,color=red"}, {"{user1}:cart", "{user2}:cart"}, {"1706789045", "17"}, {"/a?b=1,2;c", "https://a/b"},
		{"geo:1,2;3|4", `"x"`, "#1", "\xff", "get", "slot:12:04:05"}, {"q:how to get 2 cups", "a", "b"},
	} {
		require.Equal(t, keys, keysOf(t, strings.Join(keys, "\n"), Options{}))
	}
	require.Equal(t, []string{"time,key", "\x00"}, keysOf(t, "time,key\n\x00", Options{Format: Keys}))
}

func TestSpellingsOfTime(t *testing.T) {
	for text, format := range map[string]string{
		"2024-02-01 12:04:05.25": "", "2024-02-01T13:04:05,25+01:00": "", "2024/2/1 12:04:05.250 UTC": "",
		"01.02.2024 12:04:05.25": "", "Feb 1, 2024 12:04:05.25 pm": "", "1706789045,25": "", "1706789045250000": "",
		"2024-02-01 13:04:05.25 CET": "", "2024-02-01 14:04:05.25 CEST": "", "2024-02-01 17:34:05.25 +0530 IST": "",
		"2024-02-01 09:04:05.25-03": "", "Thu, 1 Feb 2024 12:04:05.25 GMT": "", "[01/Feb/2024:13:04:05.25 +0100]": "",
		"2024-02-01 4:04:05.25\u202fAM PST": "", "1706789045250000000": "",
		"2/1/2024 12:04:05.25": "mdy", "1706789045250.0": "ms", "12:04:05.25 on 1.2.24": "15:04:05 on 2.1.06",
		"1.2.24 1:04:05.25pm CET": "2.1.06 3:04:05pm MST", "1.2.24 1:04:05.25pm +01": "2.1.06 3:04:05pm -07",
	} {
		got, err := (&times{format: format}).parse(text)
		require.NoError(t, err)
		require.Equal(t, noon.Add(250*time.Millisecond), got, text)
	}
	for text, format := range map[string]string{
		"2024-02-01 12:04:05 IST": "", "2024-02-01 12:04:05 GMT+3": "", "2024-02-01 12:04:05 Europe/Oslo": "", "2024-02-01 12:04": "",
		"1.2.24 12:04:05 CST": "2.1.06 15:04:05 MST", "1.2.24 12:04:05 GMT+3": "2.1.06 15:04:05 MST", "1.2.24 12:04:05 +03": "2.1.06 15:04:05 MST",
		"17067890452": "", "01.02.2024 12:04:05": "mdy",
	} {
		_, err := (&times{format: format}).parse(text)
		require.ErrorContains(t, err, "is unclear", text)
	}
}

func TestTheSpellingOfTimesMayChange(t *testing.T) {
	var c times
	for _, text := range []string{
		"2024-02-01 13:04:05 CET", "2024-02-01 14:04:05 CEST", "2024-02-01 12:04:05", "2024-02-01 13:04:05+01:00", "2024-02-01T12:04:05Z",
		"2024-02-01 09:04:05 -0300 -03", "2024-02-01 12:04:05 +0000 UTC", "2024-02-01 4:04:05 am PST", "2024-02-01 12:04:05 PM",
	} {
		for range 2 {
			got, err := c.parse(text)
			require.NoError(t, err)
			require.Equal(t, noon, got, text)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                                  "the trace holds no reads",
		"time,key\n":                          "the trace holds no reads",
		"a\n\n" + strings.Repeat("k", 4097):   "line 3: the key has 4097 bytes",
		"a\n" + strings.Repeat("k", maxLine):  "line 2: longer than the limit",
		"a\r\n\r\n\rb\nb c":                   "line 5: this looks like a log",
		"PK\x03\x04\x00":                      "line 1: this is not text",
		`{"key":"a"}`:                         "line 1: JSON is not read",
		gzipped("a\nb\n")[:24]:                "the compressed file is cut short",
		"time,item\n1,a":                      "line 1: no header names the column of keys",
		"key,size\na,1\nconnection lost":      "line 3: the row has 1 cells",
		"OK\n":                                "the trace holds no reads",
		"a\nkey\nb":                           "line 2: this could be a header or a key",
		"key,a\nkey,b":                        "line 1: this could be a header or a key",
		"time,key,kind\n1706789045,a,get":     `give --op-column "kind", or --op-column none`,
		"time,key,op\n1706789045,a,frob":      `line 2: the operation "frob" is not known`,
		"time,key,num_hits\n1706789045,a,5":   `give --count-column "num_hits", or --count-column none`,
		"time,key,count\n1706789045,a,1.5":    `line 2: the count "1.5" is not a whole number`,
		"time,key,reads,writes\n":             `the column "writes" may hold`,
		"created,key\n1706789045,a":           `give --time-column "created", or --time-column none`,
		"2024-02-01 12:04:05,a":               "line 1: this looks like a log",
		"a,b\nkey,c\nd,e":                     "line 2: this could be a header or a key",
		"url,home\nuser,1":                    "line 1: this could be a header or a key",
		"key,count\na,500":                    `line 1: the column "count" suggests totals`,
		"time,key,Key\n":                      "line 1: two columns are named",
		csvTrace + "1706789045,,c":            "line 4: the key is empty",
		csvTrace + "1706789045,a,b,c":         "line 4: the row has 4 cells",
		csvTrace + "Total":                    "line 4: the row has 1 cells",
		csvTrace + "1706789045,\"a,c\n1,b,c":  "line 4: a quote is misplaced",
		csvTrace + "01/02/2024 12:04:05,a,c":  `line 4: the time "01/02/2024 12:04:05" is unclear`,
		csvTrace + "45323.5,a,c":              `line 4: the time "45323.5" is unclear`,
		csvTrace + "0001-01-01T00:00:00Z,a,c": "is not between 1970 and 2200",
		accessTrace + `c1 - - [01/Feb/2024:12:04:05 +0000] "GET /cut`: "line 6: not a line of an access log",

		accessTrace + "c1 - - [01/Feb":          "line 6: not a line of an access log",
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

	records, err := collect(r)
	require.NoError(t, err)
	require.Equal(t, want, records)
	require.Equal(t, Progress{Bytes: int64(len(text)), Size: int64(len(text)), Reads: 2, Bad: 2}, r.Progress())
}

// blankLines never ends.
type blankLines struct{ onRead func() }

func (b blankLines) Read(p []byte) (int, error) {
	b.onRead()
	return copy(p, strings.Repeat("\n", len(p))), nil
}

func TestReadingEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, sink := io.Pipe()
		defer sink.Close()
		for name, source := range map[string]func(cancel func()) io.Reader{
			"blank lines": func(cancel func()) io.Reader { return blankLines{cancel} },
			"after some keys": func(cancel func()) io.Reader {
				return io.MultiReader(strings.NewReader(strings.Repeat("a\n", 100)), blankLines{cancel})
			},
			"silence": func(cancel func()) io.Reader { time.AfterFunc(time.Second, cancel); return silent },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			var last error
			for _, last = range NewReader(name, source(cancel), Options{}).Records(ctx) {
				continue
			}
			require.ErrorIs(t, last, context.Canceled, name)
		}
	})
}
