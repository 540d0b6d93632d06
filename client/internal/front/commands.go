package front

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/hotkey/hotkey/internal/resp"
)

// kind says what a command means to the commands around it, and to the cache.
type kind uint8

const (
	// unknown may change any key, as a script can. No hit follows it until Redis has said which.
	unknown kind = iota
	// cached is a read of one key that always gives the same reply, or an MGET.
	cached
	// read changes nothing and does not block, so it may be sent twice.
	read
	// quick changes at most the keys that it names, and does not block.
	quick
	// barrier may take long. Later reads go to the server until it is answered.
	barrier
	// blocking is a barrier that waits for another client's write, and so tells of it.
	blocking
	// stateful is a barrier that changes its connection's state.
	stateful
	// sweeping may change every reply.
	sweeping
	// opaque ends the rule of one reply to each command. From then on, bytes only pass through.
	opaque
)

// command describes a command, or a subcommand such as "client|reply".
type command struct {
	name           string
	kind           kind
	hasSubcommands bool
	// writes finds the keys that it changes.
	writes []keySpec
}

// commandTable has commands by their names in lower case.
type commandTable map[string]*command

// builtIn is what no server's COMMAND says.
var builtIn = func() commandTable {
	table := commandTable{}
	for kind, names := range map[kind]string{
		cached: `get mget getrange substr strlen getbit bitcount bitpos type exists
			hget hmget hgetall hkeys hvals hlen hexists hstrlen lindex llen lpos lrange
			scard sismember smismember smembers zcard zcount zlexcount zscore zmscore zrank zrevrank
			zrange zrangebylex zrangebyscore zrevrange zrevrangebylex zrevrangebyscore`,
		read: "ping echo",
		stateful: `auth hello select reset quit asking multi exec discard watch unwatch client|tracking
			subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe`,
		sweeping: "flushall flushdb swapdb acl|setuser acl|deluser acl|load",
		opaque:   "monitor sync psync replconf client|reply script|debug debug|protocol",
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = &command{name: name, kind: kind}
			if parent, _, is := strings.Cut(name, "|"); is {
				table[parent] = &command{name: parent, hasSubcommands: true}
			}
		}
	}
	for name := range strings.FieldsSeq("eval evalsha fcall") {
		table[name] = &command{name: name, writes: []keySpec{{index: 2, counted: true, first: 1, step: 1}}}
	}
	return table
}()

// readCommandTable adds a server's reply to COMMAND to what is built in.
func readCommandTable(list resp.Value) commandTable {
	table := maps.Clone(builtIn)
	for _, entry := range list.Items {
		for _, entry := range append([]resp.Value{entry}, entry.Item(9).Items...) {
			c := describeCommand(entry)
			if own := table[c.name]; own == nil || own.hasSubcommands {
				c.hasSubcommands = c.hasSubcommands || own != nil
				table[c.name] = c
			}
		}
	}
	return table
}

func describeCommand(entry resp.Value) *command {
	c := &command{name: strings.ToLower(entry.Item(0).Text), hasSubcommands: len(entry.Item(9).Items) > 0}
	flags := entry.Item(2)
	complete := true
	if has(flags, "write") {
		c.writes, complete = writtenKeySpecs(entry)
	}
	switch {
	case has(flags, "readonly") && !has(flags, "blocking") && !has(flags, "movablekeys"):
		if c.kind = read; has(flags, "module") { // such as the read of a cursor
			c.kind = quick
		}
	case has(flags, "blocking") || has(flags, "write") && has(flags, "noscript"): // the latter is Redis 6's sign
		c.kind = blocking
	case !complete || has(flags, "admin") || has(flags, "module"):
		c.kind = unknown
	case !has(flags, "write") && !has(flags, "fast"):
		c.kind = barrier
	default:
		c.kind = quick
	}
	return c
}

func has(flags resp.Value, flag string) bool {
	return slices.ContainsFunc(flags.Items, func(item resp.Value) bool { return strings.EqualFold(item.Text, flag) })
}

var unlisted = &command{}

// nameBuffer is room to put a command's name in lower case.
type nameBuffer struct {
	bytes  [32]byte // longer than any name
	length int
}

func (b *nameBuffer) set(name string) []byte {
	b.length = min(len(name), len(b.bytes))
	for i := range b.length {
		if b.bytes[i] = name[i]; name[i]-'A' <= 'Z'-'A' {
			b.bytes[i] += 'a' - 'A'
		}
	}
	return b.bytes[:b.length]
}

// lookUp returns the command of that name, which it leaves in buf.
func (t commandTable) lookUp(name string, buf *nameBuffer) *command {
	return cmp.Or(t[string(buf.set(name))], unlisted)
}

// subcommand returns a subcommand, or else its parent.
func (t commandTable) subcommand(parent *command, name string) *command {
	var buf nameBuffer
	return cmp.Or(t[parent.name+"|"+string(buf.set(name))], parent)
}

// view returns a string that is valid for as long as the bytes stay as they are.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
