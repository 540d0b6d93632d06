package rediskeys

import "strings"

// span picks keys from a command's arguments: every step-th from first, and at
// most count of them unless that is 0.
type span struct{ first, count, step int }

var writes = func() map[string]span {
	byName := map[string]span{}
	for keys, names := range map[span]string{
		{0, 1, 1}: `set setnx setex psetex getset getdel append setrange setbit bitfield
			incr incrby incrbyfloat decr decrby restore move pfadd pfmerge
			hset hsetnx hsetex hmset hdel hgetdel hincrby hincrbyfloat
			lpush lpushx rpush rpushx lpop rpop linsert lset lrem ltrim
			sadd srem spop sdiffstore sinterstore sunionstore
			zadd zincrby zrem zpopmin zpopmax zremrangebylex zremrangebyrank zremrangebyscore
			zdiffstore zinterstore zunionstore zrangestore geoadd geosearchstore xadd xdel xtrim
			json.set json.merge json.del json.forget json.clear json.toggle json.numincrby
			json.strappend json.arrappend json.arrinsert json.arrpop json.arrtrim`,
		{0, 2, 1}: "rename renamenx smove lmove blmove rpoplpush brpoplpush",
		{1, 1, 1}: "copy bitop",
		{0, 0, 1}: "del unlink",
		{0, 0, 2}: "mset msetnx",
		{0, 0, 3}: "json.mset",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = keys
		}
	}
	return byName
}()

// Written returns the keys whose values a command may change. Its arguments are
// those of Read. It is for estimates: it knows the common commands, and leaves
// out those that change only an expiry, or pop from whichever key has data.
func Written[Arg any](args []Arg, text func(Arg) string) (keys []Arg) {
	if len(args) < 2 || IsTierRead(args, text) {
		return nil
	}
	s, ok := writes[strings.ToLower(text(args[0]))]
	for i := 1 + s.first; ok && i < len(args) && (s.count == 0 || len(keys) < s.count); i += s.step {
		keys = append(keys, args[i])
	}
	return keys
}
