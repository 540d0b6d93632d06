package rediskeys

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRead(t *testing.T) {
	for command, want := range map[string]string{
		"GET a":                         "a",
		"hmget a f g":                   "a",
		"MGet a b c":                    "a b c",
		"lcs a b len":                   "a b",
		"json.mget a b $":               "a b",
		"zunion 2 a b withscores":       "a b",
		"evalsha_ro sha 1 a arg":        "a",
		"xread count 2 STREAMS a b 0 0": "a b",
		"set a 1":                       "",
		"auth secret":                   "",
		"get":                           "",
		"zunion 3 a b":                  "",
		"zunion -1 a":                   "",
		"eval_ro script":                "",
		"xread count 2":                 "",
	} {
		keys := Read(strings.Fields(command), func(arg string) string { return arg })
		require.Equal(t, want, strings.Join(keys, " "), command)
	}
}
