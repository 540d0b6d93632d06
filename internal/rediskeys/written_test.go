package rediskeys

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWritten(t *testing.T) {
	for command, want := range map[string]string{
		"SET a 1 NX":            "a",
		"del a b c":             "a b c",
		"mset a 1 b 2":          "a b",
		"json.mset a $ 1 b $ 2": "a b",
		"lmove a b left right":  "a b",
		"copy a b replace":      "b",
		"bitop and a b c":       "a",
		"expire a 60":           "",
		"get a":                 "",
		"auth secret":           "",
		"set":                   "",

		"set a:hk:b 1t:c nx get px 9": "",
		"set a:hk:b 1v:c nx get px 9": "a:hk:b",
		"set a 1t:c nx get px 9":      "a",
	} {
		keys := Written(strings.Fields(command), func(arg string) string { return arg })
		require.Equal(t, want, strings.Join(keys, " "), command)
	}
}
