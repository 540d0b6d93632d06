package redishook

import (
	"strings"

	"github.com/redis/go-redis/v9"
)

// reply returns the part of a command's reply that is stored data, if any.
func reply(cmd redis.Cmder) any {
	switch cmd := cmd.(type) {
	case *redis.Cmd:
		return cmd.Val()
	case *redis.StringCmd:
		return cmd.Val()
	case *redis.JSONCmd:
		return cmd.Val()
	case *redis.SliceCmd:
		return cmd.Val()
	case *redis.JSONSliceCmd:
		return cmd.Val()
	case *redis.StringSliceCmd:
		return cmd.Val()
	case *redis.MapStringStringCmd:
		return cmd.Val()
	case *redis.StringStructMapCmd:
		return cmd.Val()
	case *redis.ZSliceCmd:
		return cmd.Val()
	case *redis.XMessageSliceCmd:
		return cmd.Val()
	case *redis.ScanCmd:
		page, _ := cmd.Val()
		return page
	}
	return nil
}

// size returns the bytes of all the text in a reply or an argument.
func size(value any) int {
	switch value := value.(type) {
	case string:
		return len(value)
	case []byte:
		return len(value)
	case []any:
		return sum(value, size)
	case []string:
		return sum(value, length)
	case []redis.Z:
		return sum(value, func(z redis.Z) int { return size(z.Member) })
	case []redis.XMessage:
		return sum(value, func(m redis.XMessage) int { return sumPairs(m.Values, length, size) })
	case map[any]any:
		return sumPairs(value, size, size)
	case map[string]string:
		return sumPairs(value, length, length)
	case map[string]struct{}:
		return sumPairs(value, length, func(struct{}) int { return 0 })
	}
	return 0
}

func length(s string) int { return len(s) }

func sum[T any](items []T, size func(T) int) (bytes int) {
	for _, item := range items {
		bytes += size(item)
	}
	return bytes
}

func sumPairs[K comparable, V any](pairs map[K]V, keySize func(K) int, valueSize func(V) int) (bytes int) {
	for key, value := range pairs {
		bytes += keySize(key) + valueSize(value)
	}
	return bytes
}

// readSize returns how much a command has read of the nth of its keys, or 0 if its reply does not say.
func readSize(cmd redis.Cmder, nth, keys int) int {
	if keys == 1 {
		return size(reply(cmd))
	}
	if values, _ := reply(cmd).([]any); len(values) == keys && strings.HasSuffix(cmd.Name(), "mget") {
		return size(values[nth])
	}
	return 0
}

// writtenSize returns the size of the value that a command gives the nth of its keys, or 0 if it sets no whole value.
func writtenSize(cmd redis.Cmder, nth int) int {
	place := len(cmd.Args())
	switch cmd.Name() {
	case "set", "setnx", "getset", "mset", "msetnx":
		place = 2 + 2*nth
	case "setex", "psetex":
		place = 3
	}
	if place >= len(cmd.Args()) {
		return 0
	}
	return size(cmd.Args()[place])
}
