package trace

import (
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/rediskeys"
)

// The operations of HTTP, memcached and their like, besides the commands of Redis.
var (
	reads   = strings.Fields("head gets gat gats getlease read r")
	writes  = strings.Fields("post put patch purge delete add replace cas prepend setlease write w insert update remove")
	neutral = strings.Fields("options connect trace expire pexpire expireat pexpireat persist ping")
)

func isRead(op string) bool {
	return rediskeys.Read([]string{op, "key"}, strings.Clone) != nil || slices.Contains(reads, fold(op))
}

func isWrite(op string) bool {
	return rediskeys.Written([]string{op, "key"}, strings.Clone) != nil || slices.Contains(writes, fold(op))
}

func isOperation(op string) bool { return isRead(op) || isWrite(op) }
