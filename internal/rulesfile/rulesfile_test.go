package rulesfile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/hotkey/hotkey/detector"
)

const clean = `app: shop
version: 7
rules:
  - prefix: "café:"
    threshold: 200
    window: 1m
    hold: 1h
    mode: observe
    limit: 500/s
    burst: 20
`

func parse(text string) (File, error) { return Parse("r.yaml", strings.NewReader(text)) }

func TestThresholdsOfWritesAndBytesSurviveFormatting(t *testing.T) {
	for text, bytes := range map[string]uint64{"64MiB": 64 << 20, "1.5 GiB": 3 << 29, "10MB": 10_000_000, "1025": 1025} {
		file, err := parse(clean + "    write_threshold: 50\n    bytes_threshold: " + text + "\n")
		require.NoError(t, err)
		file, err = parse(Format(file))
		require.NoError(t, err)
		rule := file.Rules.Match("café:1")
		require.EqualValues(t, 50, rule.ThresholdOf(detector.Writes))
		require.Equal(t, bytes, rule.ThresholdOf(detector.Bytes))
	}
	for _, text := range []string{"0", "-1", "lots", "2PiB"} {
		_, err := parse(clean + "    bytes_threshold: " + text + "\n")
		require.ErrorContains(t, err, "line 11: bytes_threshold: ")
	}
}

func TestReadsAFileHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":   clean,
		"BOM":     "\ufeff" + clean,
		"UTF-16":  utf16,
		"CRLF":    strings.ReplaceAll(clean, "\n", "\r\n"),
		"markers": "# rules\n---\n" + clean + "---\n",
		"loose":   strings.NewReplacer("500/s", "500 / s", "observe", "Observe", "1m", "60 s", "200", `"200"`).Replace(clean),
		"JSON": `{"app":"shop","version":7,"rules":[` + "\n\t" +
			`{"prefix":"caf\u00e9:","threshold":200.0,"window":"1m","hold":"1h","mode":"observe","limit":"500/s","burst":20}]}`,
	} {
		file, err := parse(text)
		require.NoError(t, err, name)
		require.Equal(t, []detector.Rule{{
			Prefix: "café:", Threshold: 200, Window: time.Minute, Hold: time.Hour, Mode: detector.ModeObserve,
			Limit: detector.Limit{Count: 500, Per: time.Second, Burst: 20},
		}}, file.Rules.List(), name)
		require.Equal(t, clean, Format(file), name)
	}
}

func TestKeysStayAsWritten(t *testing.T) {
	for _, key := range []string{"007", "true", "no", "1e3", "0x10", "2024-01-01", "12:30"} {
		file, err := parse("app: 007\nrules:\n- key: " + key)
		require.NoError(t, err)
		require.Equal(t, "007", file.App)
		require.Equal(t, key, file.Rules.List()[0].Key)
	}
}

func TestNoRulesMustBeExplicit(t *testing.T) {
	const none = "app: shop\nrules: []\n"
	file, err := parse(none)
	require.NoError(t, err)
	require.Equal(t, none, Format(file))

	for end := range strings.Index(clean, `:"`) + 2 {
		_, err := parse(clean[:end])
		require.ErrorContains(t, err, "r.yaml: line ", "cut to %q", clean[:end])
	}
}

func TestRefusalsNameLineAndField(t *testing.T) {
	const head = "app: shop\nrules:\n- prefix: a\n"
	for text, want := range map[string]string{
		"# nothing":                      "line 1: the file is empty",
		"rules: []":                      "line 1: app: missing",
		"app: a b\nrules: []":            "line 1: app: the app name",
		"app: a\nversion: -1\nrules: []": "line 2: version: ",
		"app: shop\nrules:":              "line 2: rules: needs a list",
		"app: shop\nrules: null":         "line 2: rules: needs a list",
		"app: shop\nRules: []":           "line 2: Rules: unknown field; did you mean rules?",
		head + "  treshold: 5":           "line 4: treshold: unknown field; did you mean threshold?",
		head + "  ttl: 5s":               "line 4: ttl: unknown field; the fields of a rule are key, prefix,",
		head + `  "\e[2J": 5`:            `line 4: "\x1b[2J": unknown field`,
		head + "  hold: 1s\n  hold: 2s":  "line 5: hold: duplicate: line 4",
		head + "- prefix: a":             "line 4: prefix: duplicate: rule 1",
		head + "  threshold: 0":          `line 4: threshold: "0" is not a whole number from 1`,
		head + "  threshold: -5":         "line 4: threshold: ",
		head + "  threshold: 1.000":      "line 4: threshold: ",
		head + "  threshold: 4294967296": "line 4: threshold: ",
		head + "  threshold:":            "line 4: threshold: has no value",
		head + "  window: 10":            `line 4: window: "10" is not a duration; it needs a unit`,
		head + "  window: 25h":           "line 4: window: 25h0m0s is not between",
		head + "  hold: 0s":              "line 4: hold: must be more than zero",
		head + "  mode: off":             "line 4: mode: ",
		head + "  limit: 500":            `line 4: limit: "500" is not a rate`,
		head + "  limit: 0/s":            "line 4: limit: ",
		head + "  burst: 5":              "line 4: burst: there is no limit",
		head + "  key: b":                "line 4: key: a rule has a key or a prefix, not both",
		head + "- threshold: 5":          "line 4: prefix: missing",
		head + `- key: ""`:               "line 4: key: the key is empty",
		head + "- prefix: null":          `line 4: prefix: has no value; write "null"`,
		head + "- prefix:":               "line 4: prefix: has no value",
		head + "- prefix: {user}":        "line 4: prefix: needs a single value",
		head + "- prefix: !b":            "line 4: prefix: quote",
		head + "- prefix: product:\n":    "line 4: mapping values are not allowed",
		head + "-":                       "line 4: a rule must consist of",
		head + "- key: caf\xe9":          "line 4: this is not UTF-8",
		head + "---\n" + head:            "line 4: a second document",
		strings.Repeat("#", MaxSize+1):   "the file is larger than the limit",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, "r.yaml: "+want)
	}
}

func FuzzFormatRoundTrips(f *testing.F) {
	for _, key := range []string{"a", " a: #b ", "\xff\x00", "\"'\\\n\r\t\x00\x7f", "\u0085\u00a0\u2028\ufeff\ufffd\uffff😀"} {
		f.Add(key, int64(time.Minute))
		f.Add(key, int64(1500*time.Millisecond))
	}
	f.Fuzz(func(t *testing.T, key string, per int64) {
		limit := detector.Limit{Count: 9, Per: time.Duration(per)}
		rules, err := detector.Compile([]detector.Rule{{Key: key, Limit: limit}, {Prefix: key, Hold: limit.Per}, {}})
		if err != nil {
			t.Skip()
		}
		file, err := parse(Format(File{App: "shop", Rules: rules}))
		require.NoError(t, err)
		require.Equal(t, rules.List(), file.Rules.List())
	})
}
