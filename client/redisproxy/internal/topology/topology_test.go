package topology_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/redisproxy/internal/topology"
	"github.com/hotkey/hotkey/internal/resp"
)

var null = resp.Value{Kind: resp.Null}

// value makes strings bulk, and ints integers.
func value(kind byte, items ...any) resp.Value {
	v := resp.Value{Kind: kind}
	for _, item := range items {
		switch item := item.(type) {
		case string:
			v.Items = append(v.Items, text(resp.Bulk, item))
		case int:
			v.Items = append(v.Items, text(resp.Integer, strconv.Itoa(item)))
		case resp.Value:
			v.Items = append(v.Items, item)
		}
	}
	return v
}

func list(items ...any) resp.Value           { return value(resp.Array, items...) }
func dict(items ...any) resp.Value           { return value(resp.Map, items...) }
func text(kind byte, text string) resp.Value { return resp.Value{Kind: kind, Text: text} }
func failure(message string) resp.Value      { return text(resp.Error, message) }
func event(channel, text string) resp.Value  { return list("message", channel, text) }
func shard(node resp.Value) resp.Value       { return list(dict("slots", list(0, 9), "nodes", list(node))) }

// rewriter numbers the servers that it meets from 1, and has no port for port 9.
func rewriter(named *[]string) topology.Rewriter {
	return topology.Rewriter{From: "asked", Host: "proxy", Port: func(s topology.Server) uint16 {
		if strings.HasSuffix(s.Addr, ":9") {
			return 0
		}
		name := [...]string{topology.Plain: "", topology.Member: "member ", topology.Sentinel: "sentinel "}[s.Role] + s.Addr
		if s.Rumoured {
			name += "?"
		}
		*named = append(*named, name)
		return uint16(len(*named))
	}}
}

var cases = map[string]struct {
	command              string
	serverTLS, clientTLS bool
	reply, want          resp.Value // an empty want is the reply itself
	named                string
}{
	"slots with a replica and host names": {
		command: "cluster slots",
		reply:   list(list(0, 9, list("10.0.0.1", 7000, "a", list("hostname", "a.test")), list("b.test", 7001, "b", dict("ip", "10.0.0.2", "zone", "z")))),
		want:    list(list(0, 9, list("proxy", 1, "a", list()), list("proxy", 2, "b", dict("zone", "z")))),
		named:   "member 10.0.0.1:7000,member b.test:7001",
	},
	"slots at the host that was asked": {
		command: "CLUSTER Slots",
		reply:   list(list(0, 9, list(null, 7000, "a"), list("", 7001, "b"), list(resp.Value{Kind: resp.Bulk, Nil: true}, 7002))),
		want:    list(list(0, 9, list("proxy", 1, "a"), list("proxy", 2, "b"), list("proxy", 3))),
		named:   "member asked:7000,member asked:7001,member asked:7002",
	},
	"slots of an unknown host, and with no port to give": {
		command: "cluster slots", reply: list(list(0, 9, list("?", 7000, "a"), list("10.0.0.1", 9, "b", list("hostname", "b.test")))),
	},
	"shards from TLS to plain": {
		command: "cluster shards", serverTLS: true,
		reply: shard(dict("id", "a", "port", 7000, "tls-port", 8000, "ip", "10.0.0.1", "endpoint", "a.test", "hostname", "a.test", "role", "master")),
		want:  shard(dict("id", "a", "port", 1, "ip", "proxy", "endpoint", "proxy", "role", "master")),
		named: "member a.test:8000",
	},
	"shards from plain to TLS": {
		command: "cluster shards", clientTLS: true,
		reply: shard(list("id", "a", "port", 7000, "tls-port", 8000, "ip", "::1", "endpoint", "::1")),
		want:  shard(list("id", "a", "tls-port", 1, "ip", "proxy", "endpoint", "proxy")),
		named: "member [::1]:7000",
	},
	"nodes": {
		command: "cluster nodes",
		reply:   text(resp.Verbatim, "txt:a :7000@17000 myself,master - 0\nb fd00::2:7001@17001,b.test,tls-port=8001 slave a 0\nc :0@0 master,noaddr - 0\n"),
		want:    text(resp.Verbatim, "txt:a proxy:1@17000 myself,master - 0\nb proxy:2@17001 slave a 0\nc :0@0 master,noaddr - 0\n"),
		named:   "member asked:7000,member [fd00::2]:7001",
	},
	"a member's replicas": {
		command: "cluster replicas a", reply: list("b 10.0.0.2:7001@17001 slave a 0"), want: list("b proxy:1@17001 slave a 0"), named: "member 10.0.0.2:7001",
	},
	"moved":          {reply: failure("MOVED 12 fd00::2:7001"), want: failure("MOVED 12 proxy:1"), named: "member [fd00::2]:7001?"},
	"ask":            {reply: failure("ASK 12 :7001"), want: failure("ASK 12 proxy:1"), named: "member asked:7001?"},
	"redirect":       {reply: failure("REDIRECT 10.0.0.1:6379"), want: failure("REDIRECT proxy:1"), named: "10.0.0.1:6379?"},
	"another error":  {reply: failure("ERR MOVED 10.0.0.1:7000")},
	"another answer": {command: "cluster getkeysinslot 1 1", reply: list("b 10.0.0.2:7001@17001 slave a 0")},
	"the master's address": {
		command: "sentinel get-master-addr-by-name main", reply: list("10.0.0.1", "6379"), want: list("proxy", "1"), named: "10.0.0.1:6379",
	},
	"no such master": {command: "sentinel get-master-addr-by-name other", reply: resp.Value{Kind: resp.Array, Nil: true}},
	"primaries": {
		command: "sentinel primaries",
		reply:   list(dict("name", "main", "ip", "10.0.0.1", "port", "6379")), want: list(dict("name", "main", "ip", "proxy", "port", "1")),
		named: "10.0.0.1:6379",
	},
	"a master's replicas": {
		command: "sentinel slaves main",
		reply:   list(list("name", "10.0.0.2:6379", "ip", "10.0.0.2", "port", "6379", "master-host", "10.0.0.1", "master-port", "6379")),
		want:    list(list("name", "proxy:1", "ip", "proxy", "port", "1", "master-host", "proxy", "master-port", "2")),
		named:   "10.0.0.2:6379,10.0.0.1:6379",
	},
	"sentinels": {
		command: "sentinel sentinels main",
		reply:   list(list("name", "id", "ip", "10.0.0.3", "port", "26379")), want: list(list("name", "id", "ip", "proxy", "port", "1")),
		named: "sentinel 10.0.0.3:26379",
	},
	"a failover, pushed to a pattern": {
		reply: value(resp.Push, "pmessage", "*", "+switch-master", "slave 10.0.0.1 6379 10.0.0.2 6379"),
		want:  value(resp.Push, "pmessage", "*", "+switch-master", "slave proxy 1 proxy 2"),
		named: "10.0.0.1:6379,10.0.0.2:6379",
	},
	"an event of a replica": {
		reply: event("+sdown", "slave 10.0.0.2:6379 10.0.0.2 6379 @ main 10.0.0.1 6379"), want: event("+sdown", "slave proxy:1 proxy 1 @ main proxy 2"),
		named: "10.0.0.2:6379,10.0.0.1:6379",
	},
	"an event of a Sentinel": {
		reply: event("+sentinel", "sentinel id 10.0.0.3 26379 @ main 10.0.0.1 6379"), want: event("+sentinel", "sentinel id proxy 1 @ main proxy 2"),
		named: "sentinel 10.0.0.3:26379,10.0.0.1:6379",
	},
	"an event of a master": {
		reply: event("+odown", "master main 10.0.0.1 6379 #quorum 2/2"), want: event("+odown", "master main proxy 1 #quorum 2/2"), named: "10.0.0.1:6379",
	},
	"an event of nobody": {reply: event("+new-epoch", "7")},
}

func words(command string) []string {
	if command == "" {
		return nil
	}
	return strings.Split(command, " ")
}

func TestRewrite(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var named []string
			r := rewriter(&named)
			r.ServerTLS, r.ClientTLS = c.serverTLS, c.clientTLS
			if c.want.Kind == 0 {
				c.want = c.reply
			}
			require.Equal(t, string(c.want.Append(nil)), string(r.Rewrite(words(c.command), c.reply.Append(nil))))
			require.Equal(t, c.named, strings.Join(named, ","))
		})
	}
}

func FuzzRewriteLeavesAWholeFrame(f *testing.F) {
	for _, c := range cases {
		f.Add(c.command, c.reply.Append(nil))
	}
	f.Fuzz(func(t *testing.T, command string, frame []byte) {
		_, before := resp.Parse(frame)
		_, after := resp.Parse(rewriter(new([]string)).Rewrite(words(command), frame))
		require.Equal(t, before, after)
	})
}

func TestConfirms(t *testing.T) {
	nodes := text(resp.Bulk, "a 10.0.0.1:7000@17000,a.test master - 0\n")
	for addr, want := range map[string]bool{
		"10.0.0.1:7000": true, "a.test:7000": true, "asked:7000": true, "10.0.0.5:6379": true,
		"10.0.0.1:17000": false, "b.test:7000": false, "10.0.0.5:7000": false,
	} {
		require.Equal(t, want, rewriter(nil).Confirms(addr, nodes, list("slave", "10.0.0.5", 6379)), addr)
	}
}
