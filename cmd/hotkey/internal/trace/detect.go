package trace

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// sampleLines is how far into a trace its header or first log line may be.
const sampleLines = 20

var (
	// notKey marks one line: JSON, a control character, or a time or a leading number beside other fields.
	notKey = regexp.MustCompile(`^[{\[] *["']|\p{Cc}|^(\d{10}.*|\d+[,;|].*|.*\d:\d\d:\d\d.*)[ ,;|]|[ ,;|].*\d:\d\d:\d\d`)
	// A line with spaces is a key only in this form: search:red shoes.
	phrase = regexp.MustCompile(`^(\p{Lu}?[\p{Ll}{][\w{}-]*:|/)\S*[^ :] [^:=]*$`)
	// rowSigns may be seen in the odd key, but not in most keys of a list: a quote, a date,
	// a first field that is no name, a number on its own, or a later field like a key.
	rowSigns   = regexp.MustCompile(`["\p{Cc}]|^[\d-]{10}T\d\d:|^[^\pL/{].*[,;|]|(\D,|[ ;|])\d|,\d{9}|^[^:/]*[,;|].*[:/=]|([,;|]+[^,;|]+){3}`)
	separators = regexp.MustCompile(`[,;|]`)
	jsonLine   = regexp.MustCompile(`^[\[ ]*\{ *("|$)|^\[ *"`)

	errNotText    = errors.New("this is not text; unpack the file or save it as UTF-8, or give --format keys for binary keys")
	errJSON       = errors.New(`JSON is not read; make it CSV, as with jq -rn '["time","key","op"], (inputs | [.time, .key, .op]) | @csv', or give --format keys if each line is one key`)
	errNoHeader   = errors.New("no header names the column of keys; give its name with --key-column, or --format keys if each line is one key")
	errNotAccess  = errors.New(`not a line of an access log, with a time and then a request such as "GET /a HTTP/1.1"`)
	errNotMonitor = errors.New("not a line of redis-cli MONITOR")
	errNotKeys    = errors.New("this looks like a log of an unknown kind, or a table whose header is missing or has no column \"key\"; " +
		"make it CSV under a header such as time,key,op, name its keys with --key-column, or give --format keys if each line is one key")
)

// detect chooses the parser, and leaves in l the lines that are for it.
func detect(l *lines, options Options) (parser, error) {
	format := cmp.Or(options.Format, Auto)
	if format == Auto && cmp.Or(options.KeyColumn, options.TimeColumn, options.ClientColumn, options.OpColumn, options.CountColumn) != "" {
		format, options.Format = CSV, CSV
	}
	var sample []line
	for range sampleLines {
		if next, ok := l.next(); ok {
			sample = append(sample, next)
		}
	}
	if l.ahead = sample; l.err != nil || len(sample) == 0 || format == Keys {
		return keyParser(format), l.err
	}
	may := func(f Format) bool { return format == f || format == Auto }
	var refusal error // stands unless a header follows, as a title can look like anything
	for i, first := range sample {
		text := trim(first.text)
		h, noKeys := findHeader(text, options)
		_, accessTime, _ := splitAccess(text)
		monitorTime, _, _ := splitMonitor(text)
		switch {
		case strings.ContainsRune(text, 0):
			return nil, first.fault(errNotText)
		case format == Auto && jsonLine.MatchString(text):
			return nil, first.fault(errJSON)
		case may(CSV) && h.names != nil:
			if l.ahead = sample[i+1:]; format == Auto && !h.mustBeHeader(i == 0, l.ahead) {
				return nil, first.fault(errors.New("this could be a header or a key; give --format csv or --format keys"))
			}
			if err := h.check(l.ahead); err != nil {
				return nil, first.fault(err)
			}
			return (&table{h, l, options, times{format: options.TimeFormat}}).parse, nil
		case format == Auto && noKeys != nil:
			refusal = cmp.Or(refusal, first.fault(noKeys))
		case may(Monitor) && (monitorTime != "" || text == "OK" && len(sample) == 1):
			l.ahead = sample[i:] // a log begins with a banner, or in the middle of a line if cut by size
			return (&logs{times: times{format: "s"}}).parseMonitor, nil
		case may(Access) && refusal == nil && accessTime != "":
			l.ahead = sample[i:]
			return new(logs).parseAccess, nil
		}
	}
	if format != Auto {
		return nil, sample[0].fault(map[Format]error{CSV: errNoHeader, Access: errNotAccess, Monitor: errNotMonitor}[format])
	}
	if rows := slices.DeleteFunc(slices.Clone(sample), looksLikeKey); 2*len(rows) >= len(sample) {
		refusal = cmp.Or(refusal, rows[0].fault(errNotKeys))
	}
	return keyParser(format), refusal
}

func looksLikeKey(l line) bool {
	text := trim(l.text)
	fields := separators.Split(text, -1)
	return !isLogLine(text) && !rowSigns.MatchString(text) && (len(fields) == 1 || !slices.ContainsFunc(fields, isOperation))
}

func isLogLine(text string) bool {
	return strings.ContainsAny(text, " \t,;|\"\x00") && (notKey.MatchString(text) || strings.Contains(text, " ") && !phrase.MatchString(text))
}

// keyParser refuses log lines, unless the user has said that each line is a key.
func keyParser(format Format) parser {
	return func(row []Record, text string) ([]Record, error) {
		if text = trim(text); format != Keys && isLogLine(text) {
			return nil, errNotKeys
		}
		return append(row, Record{Key: text, Count: 1}), nil
	}
}
