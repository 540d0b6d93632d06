package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rediskeys"
)

var (
	// A time, and anywhere later an HTTP request with its version.
	timeAndRequest = regexp.MustCompile(`(\d\d/\w+/\d{4}[: ][^\],"]+(?:,[+-]\d{4})?|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?).*?[\s",;|]([A-Z]+ \S+ HTTP/)`)
	address        = regexp.MustCompile(`\b(\d+(\.\d+){3}\b|[\da-f]{4}(:[\da-f]{0,4}\b|:){3,})`)
)

// splitAccess returns no time unless text is a line of an access log.
func splitAccess(text string) (client, at, request string) {
	// client - user [time] "request"
	head, _, _ := strings.Cut(text, `] "`)
	at = head[strings.LastIndexByte(head, '[')+1:]
	if quoted, err := strconv.QuotedPrefix(strings.TrimPrefix(text[len(head):], "] ")); err == nil && strings.Count(at, ":") > 1 {
		client, _, _ = strings.Cut(head, " - ")
		client, _, _ = strings.Cut(client, ",") // proxies follow
		if client == head {
			client = address.FindString(head)
		}
		return client[strings.LastIndexByte(client, ' ')+1:], at, quoted[1 : len(quoted)-1]
	}
	if parts := timeAndRequest.FindStringSubmatch(text); parts != nil {
		head, _, _ = strings.Cut(text, parts[2])
		return address.FindString(head), parts[1], parts[2]
	}
	return "", "", ""
}

// splitMonitor returns no time unless text is a line of MONITOR.
func splitMonitor(text string) (at, client, command string) {
	// time [database client] "command" "argument" ...
	head, _, quoted := strings.Cut(text, `"`)
	inner, closed := strings.CutSuffix(strings.TrimPrefix(head, "+"), "] ")
	at, inner, _ = strings.Cut(inner, " [")
	seconds, fraction, _ := strings.Cut(at, ".")
	if db, client, named := strings.Cut(inner, " "); quoted && closed && named && isDigits(seconds) && isDigits(fraction) && isDigits(db) {
		return at, client, text[len(head):]
	}
	return "", "", ""
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// logs parses the lines of a server's log.
type logs struct {
	times times
	// MONITOR shows the commands of a script below the command that ran it, under the client "lua".
	client string   // of the last command that was not a script's
	read   []string // its keys
}

func (l *logs) parseAccess(row []Record, text string) ([]Record, error) {
	client, stamp, request := splitAccess(text)
	if strings.Trim(text, ",; \t") == "" {
		return row, nil // an empty row of a spreadsheet
	} else if stamp == "" {
		return nil, errNotAccess
	}
	at, err := l.times.parse(stamp)
	method, target := splitRequest(request)
	record := Record{Key: target, Count: 1, Write: !isRead(method), Time: at, Client: strings.Trim(client, "-")}
	if !record.Write || isWrite(method) && detector.CheckKey(target) == nil {
		row = append(row, record)
	}
	return row, err
}

// splitRequest takes apart "GET /a?b=1 HTTP/1.1".
func splitRequest(request string) (method, target string) {
	method, target, _ = strings.Cut(request, " ")
	target, _, _ = strings.Cut(target, " HTTP/")
	return method, target
}

// parseMonitor never quotes its line in an error, as the line may hold values and passwords.
func (l *logs) parseMonitor(row []Record, text string) ([]Record, error) {
	if text = trim(text); text == "OK" || text == "+OK" {
		return row, nil
	}
	stamp, client, rest := splitMonitor(text)
	if stamp == "" {
		return nil, errNotMonitor
	}
	args := make([]string, 0, 4)
	for rest != "" {
		arg, err := strconv.QuotedPrefix(rest) // Redis's escapes are all Go's too
		if err != nil {
			return nil, fmt.Errorf("argument %d is cut short or badly quoted", len(args)+1)
		}
		args, rest = append(args, arg), strings.TrimLeft(rest[len(arg):], " ")
	}
	read, inScript := rediskeys.Read(args, unquote), client == "lua"
	if !inScript {
		l.client, l.read = client, read
	}
	at, err := l.times.parse(stamp)
	for i, quoted := range slices.Concat(read, rediskeys.Written(args, unquote)) {
		record := Record{Key: unquote(quoted), Count: 1, Write: i >= len(read), Time: at, Client: l.client}
		counted := inScript && !record.Write && slices.Contains(l.read, quoted)
		// Redis allows keys that cannot turn hot: the empty one, and very long ones.
		if !counted && detector.CheckKey(record.Key) == nil {
			row = append(row, record)
		}
	}
	return row, err
}

func unquote(quoted string) string {
	text, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
	return text
}
