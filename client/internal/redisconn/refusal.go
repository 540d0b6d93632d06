package redisconn

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// refusal is an error that Redis sent. It names the command, and no key, as keys can be secrets.
type refusal struct {
	command string
	cause   redis.Error
}

func (r refusal) Error() string {
	text, _, cut := strings.Cut(r.cause.Error(), " '")
	if cut {
		text += " ..."
	}
	return "Redis refused " + strings.ToUpper(r.command) + ": " + text
}

func (r refusal) Unwrap() error { return r.cause }

func withoutKeys(command string, err error) error {
	if cause, ok := errors.AsType[redis.Error](err); ok {
		return refusal{command, cause}
	}
	return err
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

func refusedWith(err error, code string) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && strings.HasPrefix(r.cause.Error(), code+" ")
}

// isFull reports that Redis is at its maxmemory. Before version 7 a script's error has a preamble.
func isFull(err error) bool {
	return isRefusal(err) && strings.Contains(err.Error(), "command not allowed when used memory")
}
