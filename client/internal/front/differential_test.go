package front_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

var (
	seed    = flag.Uint64("seed", 1, "of the differential test")
	batches = flag.Int("batches", 6000, "of commands in the differential test")
)

// In a command, S, H, L, E and Z are a key of a string, hash, list, set and sorted set, and K any
// key. N is a small number, W a word and V a value. A key that begins with x is outside the prefix.
var (
	reads = commands(`GET S; GET S; GET S; GET K; MGET S S; MGET S K x; STRLEN S; GETRANGE S 0 N; GETBIT S N; BITCOUNT S; BITPOS S 1
		EXISTS K; TYPE K; HGET H W; HMGET H a b; HGETALL H; HKEYS H; HVALS H; HLEN H; HEXISTS H W; HSTRLEN H a
		LINDEX L N; LLEN L; LPOS L W; LRANGE L 0 -1; SCARD E; SISMEMBER E W; SMISMEMBER E a b; SMEMBERS E
		ZCARD Z; ZCOUNT Z 0 N; ZSCORE Z W; ZMSCORE Z a b; ZRANK Z W; ZREVRANK Z a; ZRANGE Z 0 -1 WITHSCORES; ZRANGE Z 0 -1
		ZRANGEBYSCORE Z 1 +inf; ZREVRANGE Z 0 N; ZLEXCOUNT Z - +; get S; gEt S`)
	uncached = commands(`GET x; PING; ECHO W; EXISTS K K; GET; GET S S; HGET H; NOSUCH K; DBSIZE; SINTER E E; LRANGE L W W; XLEN K; PUBLISH K W; MGET`)
	writes   = commands(`SET S V; SET S V; SET K W NX; SET x V; MSET S W x W S W; APPEND S W; INCR S; SETBIT S N 1; SETRANGE S N W; GETDEL S; GETSET S W
		DEL K; UNLINK K K; RENAME K K; COPY K K REPLACE; MOVE K 1; COPY S S DB 1 REPLACE; BITOP OR S S S; PFADD S W
		HSET H W V; HDEL H W; HINCRBY H a 1; RPUSH L W W; LPOP L; LSET L 0 W; LMOVE L L LEFT RIGHT; LMPOP 2 L L LEFT; SORT L ALPHA STORE L
		SADD E W; SREM E W; SMOVE E E W; SUNIONSTORE E E E; ZADD Z N W; ZINCRBY Z 1.5 W; ZREM Z W; ZPOPMIN Z; ZUNIONSTORE Z 2 Z Z; ZRANGESTORE Z Z 0 1
		XGROUP CREATE K g $ MKSTREAM; EXPIRE K 1000; PERSIST K; PEXPIREAT K 1; GETEX S PXAT 1
		EVAL redis.call('set',KEYS[1],ARGV[1]) 1 S W; EVAL redis.call('del',ARGV[1]) 0 K; EVAL redis.call('set',ARGV[1],'e');redis.call('nosuch') 0 S`)
	settings = commands(`SELECT 0; SELECT 0; SELECT 1; SELECT 99; HELLO 2; HELLO 3; HELLO 4; RESET; AUTH default any; AUTH default any; AUTH ann secret; AUTH ann wrong
		HELLO 3 AUTH ann secret; HELLO 2 AUTH default any; UNWATCH; EXEC; DISCARD; CLIENT SETNAME W`)
	sweeps = commands(`FLUSHDB; SWAPDB 0 1; ACL SETUSER ann -hget; ACL SETUSER ann +hget`)
)

func commands(text string) []string { return regexp.MustCompile(`; |\n\s+`).Split(text, -1) }

type generator struct{ *rand.Rand }

func (g generator) pick(templates []string) string {
	words := strings.Split(templates[g.IntN(len(templates))], " ")
	for i, word := range words {
		if word == "K" {
			word = string("SHLEZ"[g.IntN(5)])
		}
		switch word {
		case "S", "H", "L", "E", "Z":
			words[i] = fmt.Sprint("k", g.IntN(2), word)
		case "N":
			words[i] = strconv.Itoa(g.IntN(2))
		case "W":
			words[i] = string("ab"[g.IntN(2)])
		case "V":
			length := []int{0, 1, 1, 10}[g.IntN(4)]
			if g.IntN(30) == 0 {
				length = 100_000
			}
			words[i] = strings.Repeat(strconv.Itoa(g.IntN(100)), length)
		}
	}
	return strings.Join(words, " ")
}

func (g generator) mixed(count, writesIn1000 int) (batch []string) {
	for range count {
		switch n := g.IntN(1000); {
		case n < writesIn1000:
			batch = append(batch, g.pick(writes))
		case n < writesIn1000+50:
			batch = append(batch, g.pick(uncached))
		default:
			batch = append(batch, g.pick(reads))
		}
	}
	return batch
}

// batch returns commands that one connection sends at once. Stormy times have many writes, and calm ones many hits.
func (g generator) batch(stormy bool) []string {
	rate := 0
	if stormy {
		rate = 150
	}
	switch n := g.IntN(1000); {
	case n < rate/10:
		return slices.Concat(g.mixed(2, rate), []string{g.pick(sweeps)}, g.mixed(2, rate))
	case n < rate/8: // only before short commands: Valkey 9.1 itself stalls on a long one behind it
		return append([]string{g.pick([]string{"BLPOP L L 0.001"})}, g.mixed(3, 0)...)
	case n < 2*rate:
		return slices.Concat(g.mixed(g.IntN(3), rate), []string{g.pick(settings)}, g.mixed(g.IntN(3), rate))
	case n < 3*rate:
		return slices.Concat([]string{g.pick([]string{"PING", "WATCH K"})}, g.mixed(g.IntN(2), rate), []string{"MULTI"}, g.mixed(4, 500),
			[]string{g.pick([]string{"EXEC", "EXEC", "EXEC", "DISCARD"})}, g.mixed(2, 0))
	}
	return g.mixed([]int{1, 1, 4, 30}[g.IntN(4)], rate)
}

// normalised removes what differs between two servers: the id of a connection, and the order of a set.
func normalised(t *testing.T, command, frame string) string {
	value, err := resp.Parse([]byte(frame))
	require.NoError(t, err)
	var tidy func(v *resp.Value, unordered bool)
	tidy = func(v *resp.Value, unordered bool) {
		if v.Item(0).Text == "server" {
			v.Items = []resp.Value{v.Field("proto"), v.Field("role")}
		}
		for i := range v.Items {
			tidy(&v.Items[i], command == "EXEC")
		}
		if unordered {
			slices.SortFunc(v.Items, func(a, b resp.Value) int { return strings.Compare(a.Text, b.Text) })
		}
	}
	if name, _, _ := strings.Cut(command, " "); slices.Contains([]string{"HELLO", "EXEC", "SMEMBERS", "SINTER", "HGETALL", "HKEYS", "HVALS"}, name) {
		tidy(&value, name != "EXEC" && name != "HELLO")
		return string(value.Append(nil))
	}
	return frame
}

func TestEveryReplyIsThatOfRedis(t *testing.T) {
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			const user = "ACL SETUSER ann on >secret ~k0* ~x +@all -smembers"
			model, redis := program.Start(t), program.Start(t)
			p := startProxy(t, connect(t), direct(redis.Addr()), forEver(keepAll))
			type pair struct{ direct, fronted *conn }
			var pairs []pair
			for range 3 {
				pairs = append(pairs, pair{dial(t, model.Addr()), dial(t, p.addr)})
			}
			compare := func(pair pair, batch ...string) {
				want, got := pair.direct.pipeline(batch...), pair.fronted.pipeline(batch...)
				for i, command := range batch {
					if want[i] != got[i] {
						require.Equal(t, normalised(t, command, want[i]), normalised(t, command, got[i]), "command %d of %.80q, with seed %d", i, batch, *seed)
					}
				}
			}
			compare(pairs[0], user)
			pairs[0].fronted.warm(p, "GET k")

			g := generator{rand.New(rand.NewPCG(*seed, 0))}
			for i := range *batches {
				if i%2000 == 400 { // a calm begins, in which errors must not crowd out hits
					compare(pairs[1], "AUTH default any")
					compare(pairs[2], "AUTH default any")
				}
				pair, batch := pairs[g.IntN(len(pairs))], g.batch(i%2000 < 400)
				// Other connections learn of a key that a script does not name only from Redis's push.
				if compare(pair, batch...); strings.Contains(strings.Join(batch, " "), "ARGV[1]") {
					compare(pair, "SELECT 0", "AUTH default any")
					pair.fronted.warm(p, "GET k")
				}
				if i%500 == 499 {
					end := time.Now().Add(30 * time.Millisecond)
					compare(pair, "AUTH default any", fmt.Sprint("SET k0S brief PXAT ", end.UnixMilli()))
					eventually(t, "the key has expired", func() bool {
						pair.fronted.do("GET k0S")
						return time.Since(end) > 2*time.Millisecond
					})
					compare(pair, "GET k0S", "EXISTS k0S")
				}
			}
			stats := p.Stats()
			t.Logf("%d commands; %d hits and %d misses", stats.Commands, stats.Hits, stats.Misses)
			require.Greater(t, stats.Hits, stats.Misses)
		})
	}
}
