package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/rediskeys"
)

var (
	// [virtual host] client ident user [time] "request"; the rest varies.
	accessLine = regexp.MustCompile(`^(?:\S+:\d+ )?([^\s,]+),? [^\[]*\[(\d\d/\w+/\d{4}:[^\]]+)\] +"((?:[^"\\]|\\.)*)"`)
	// time [database client] "command" "argument" ...
	monitorLine = regexp.MustCompile(`^\+?(\d+\.\d+) \[\d+ (.*?)\] "`)
)

// parseAccess takes the target of a GET or HEAD, with its query, for the key.
func parseAccess(row []Record, text string) ([]Record, error) {
	parts := accessLine.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("not in the common or combined log format")
	}
	at, err := time.Parse(accessTime, parts[2])
	if err != nil {
		return nil, fmt.Errorf("the time %.60q is not like 17/May/2015:10:05:03 +0000", parts[2])
	}
	method, target, _ := strings.Cut(parts[3], " ")
	if method != "GET" && method != "HEAD" {
		return row, nil
	}
	target, _, _ = strings.Cut(target, " HTTP/")
	return append(row, Record{Key: target, Time: at.UTC(), Client: parts[1]}), nil
}

// parseMonitor never quotes its line in an error, as the line may hold values and passwords.
func parseMonitor(row []Record, text string) ([]Record, error) {
	if text == "OK" || text == "+OK" {
		return row, nil
	}
	parts := monitorLine.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("not a line of redis-cli MONITOR")
	}
	at, ok := parseNumber(parts[1], time.Second)
	if !ok {
		return nil, errors.New("the time is out of range")
	}
	var args []string
	for rest := text[len(parts[0])-1:]; rest != ""; {
		arg, err := strconv.QuotedPrefix(rest) // Redis's escapes are all Go's too
		if err != nil {
			return nil, fmt.Errorf("argument %d is cut short or badly quoted", len(args)+1)
		}
		args, rest = append(args, arg), strings.TrimLeft(rest[len(arg):], " ")
	}
	for _, key := range rediskeys.Read(args, unquote) {
		row = append(row, Record{Key: unquote(key), Time: at, Client: parts[2]})
	}
	return row, nil
}

func unquote(quoted string) string {
	text, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
	return text
}
