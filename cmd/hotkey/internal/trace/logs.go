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
	// A time, and then an HTTP request: either at once and in quotes, or anywhere later with its version.
	accessLine = regexp.MustCompile(`(\d\d/\w+/\d{4}[: ][^\],"]+(?:,[+-]\d{4})?|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?)` +
		`(?:\] +"((?:[^"\\]|\\.)*)"|.*?[\s",;|]([A-Z]+ \S+ HTTP/))`)
	// "client - user [time" of the common format, or else the first address, without its port.
	accessClient = regexp.MustCompile(`^.*?([^\s,]+)(?:, \S+)* - [^\["]+\[|^"?[^"]*?\b(\d+(?:\.\d+){3}\b|[\da-f]{4}(?::[\da-f]{0,4}\b|:){3,})`)
	// time [database client] "command" "argument" ...
	monitorLine = regexp.MustCompile(`^\+?(\d+\.\d+) \[\d+ (.*?)\] "`)
)

func parseAccess(row []Record, text string) ([]Record, error) {
	if strings.Trim(text, ",; \t") == "" {
		return row, nil // an empty row of a spreadsheet
	}
	parts := accessLine.FindStringSubmatch(text)
	if parts == nil {
		return nil, errNotAccess
	}
	at, err := parseTime(parts[1], "")
	method, target := splitRequest(parts[2] + parts[3])
	record := Record{Key: target, Count: 1, Write: !isRead(method), Time: at}
	if client := accessClient.FindStringSubmatch(text); client != nil {
		record.Client = strings.Trim(client[1]+client[2], "-")
	}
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

// monitor parses the output of MONITOR, which shows the commands of a script
// below the command that ran it, under the client "lua".
type monitor struct {
	client string   // of the last command that was not a script's
	read   []string // its keys
}

// parse never quotes its line in an error, as the line may hold values and passwords.
func (m *monitor) parse(row []Record, text string) ([]Record, error) {
	if text = trim(text); text == "OK" || text == "+OK" {
		return row, nil
	}
	parts := monitorLine.FindStringSubmatch(text)
	if parts == nil {
		return nil, errNotMonitor
	}
	var args []string
	for rest := text[len(parts[0])-1:]; rest != ""; {
		arg, err := strconv.QuotedPrefix(rest) // Redis's escapes are all Go's too
		if err != nil {
			return nil, fmt.Errorf("argument %d is cut short or badly quoted", len(args)+1)
		}
		args, rest = append(args, arg), strings.TrimLeft(rest[len(arg):], " ")
	}
	read, inScript := rediskeys.Read(args, unquote), parts[2] == "lua"
	if !inScript {
		m.client, m.read = parts[2], read
	}
	at, err := parseTime(parts[1], "s")
	for i, quoted := range slices.Concat(read, rediskeys.Written(args, unquote)) {
		record := Record{Key: unquote(quoted), Count: 1, Write: i >= len(read), Time: at, Client: m.client}
		counted := inScript && !record.Write && slices.Contains(m.read, quoted)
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
