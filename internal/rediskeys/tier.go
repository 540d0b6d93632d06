package rediskeys

import "strings"

// IsTierRead reports whether a command is the one with which a Redis tier reads:
//
//	set NAMESPACE:hk:KEY 1t:TOKEN nx get px LIFE
//
// It changes no value. At most it leaves a token where there was nothing.
func IsTierRead[Arg any](args []Arg, text func(Arg) string) bool {
	return len(args) == 7 && text(args[0]) == "set" && text(args[3]) == "nx" && text(args[4]) == "get" &&
		strings.Contains(text(args[1]), ":hk") && strings.HasPrefix(text(args[2]), "1t:")
}
