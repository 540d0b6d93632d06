// Package rediskeys knows which arguments of a Redis read command are keys.
package rediskeys

import (
	"strconv"
	"strings"
)

type shape uint8

const (
	first   shape = iota + 1 // GET key ...
	two                      // LCS key key ...
	all                      // MGET key [key ...]
	butLast                  // JSON.MGET key [key ...] path
	counted                  // ZUNION numkeys key [key ...] ...
	script                   // EVAL_RO script numkeys [key ...] ...
	streams                  // XREAD ... STREAMS key [key ...] id [id ...]
)

var shapes = index(map[shape]string{
	first: `get getex getrange substr strlen getbit bitcount bitpos bitfield_ro
		dump type ttl pttl expiretime pexpiretime sort_ro
		hget hgetex hmget hgetall hkeys hvals hlen hexists hstrlen hrandfield hscan
		httl hpttl hexpiretime hpexpiretime
		lindex llen lpos lrange
		scard sismember smismember smembers srandmember sscan
		zcard zcount zlexcount zscore zmscore zrank zrevrank zrandmember zscan
		zrange zrangebylex zrangebyscore zrevrange zrevrangebylex zrevrangebyscore
		geodist geohash geopos geosearch georadius_ro georadiusbymember_ro
		xlen xrange xrevrange xpending
		json.get json.type json.strlen json.arrlen json.arrindex json.objkeys json.objlen`,
	two:     "lcs",
	all:     "mget exists touch sdiff sinter sunion pfcount",
	butLast: "json.mget",
	counted: "sintercard zdiff zinter zintercard zunion",
	script:  "eval_ro evalsha_ro fcall_ro",
	streams: "xread",
})

func index(commands map[shape]string) map[string]shape {
	byName := map[string]shape{}
	for shape, names := range commands {
		for name := range strings.FieldsSeq(names) {
			byName[name] = shape
		}
	}
	return byName
}

// Read returns the keys that a command reads, as a part of args, which begin
// with the command's name. It returns none for a write, or an unknown or
// malformed command. text gives an argument as Redis would receive it.
func Read[Arg any](args []Arg, text func(Arg) string) []Arg {
	if len(args) < 2 {
		return nil
	}
	switch name, args := strings.ToLower(text(args[0])), args[1:]; shapes[name] {
	case first:
		return args[:1]
	case two:
		return args[:min(2, len(args))]
	case all:
		return args
	case butLast:
		return args[:len(args)-1]
	case counted:
		return afterCount(args, text)
	case script:
		return afterCount(args[1:], text)
	case streams:
		for i, arg := range args {
			if rest := args[i+1:]; strings.EqualFold(text(arg), "streams") {
				return rest[:len(rest)/2]
			}
		}
	}
	return nil
}

func afterCount[Arg any](args []Arg, text func(Arg) string) []Arg {
	if len(args) == 0 {
		return nil
	}
	count, err := strconv.Atoi(text(args[0]))
	if err != nil || count < 0 || count >= len(args) {
		return nil
	}
	return args[1 : 1+count]
}
