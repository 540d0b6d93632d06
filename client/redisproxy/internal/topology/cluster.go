package topology

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/resp"
)

// Through the proxy, a member has one address and no host name, so that no library can prefer a way around it.

// slotRange edits [first, last, [host, port, id, {ip, hostname}]...]. The host may be null.
func (r Rewriter) slotRange(slots *resp.Value) {
	for i := 2; i < len(slots.Items); i++ {
		node := slots.Items[i].Items
		if len(node) >= 2 && r.move(&node[0].Text, &node[1].Text, Server{Role: Member}) {
			node[0] = bulk(r.Host)
			if len(node) > 3 {
				dropFields(&node[3], "ip", "hostname")
			}
		}
	}
}

func (r Rewriter) shard(shard *resp.Value) { each(r.shardNode)(field(shard, "nodes")) }

// shardNode edits the one reply that lists both of a member's ports, whichever was asked on.
func (r Rewriter) shardNode(node *resp.Value) {
	plain, secure := node.Field("port").Text, node.Field("tls-port").Text
	host, port := node.Field("endpoint").Text, cmp.Or(plain, secure)
	if r.ServerTLS {
		port = cmp.Or(secure, plain)
	}
	if !r.move(&host, &port, Server{Role: Member}) {
		return
	}
	*field(node, "endpoint"), *field(node, "ip") = bulk(host), bulk(host)
	dropFields(node, "hostname", "port", "tls-port")
	name := "port"
	if r.ClientTLS {
		name = "tls-port"
	}
	node.Items = slices.Insert(node.Items, min(2, len(node.Items)), bulk(name), resp.Value{Kind: resp.Integer, Text: port})
}

// nodeLines edits lines of "ID IP:PORT@BUSPORT[,HOSTNAME[,NAME=VALUE]...] FLAGS...".
func (r Rewriter) nodeLines(text *resp.Value) {
	lines := strings.Split(text.Text, "\n")
	for i, line := range lines {
		if words := strings.Split(line, " "); len(words) > 2 {
			if address, bus, _ := splitNode(words[1]); r.moveJoined(&address, Server{Role: Member}) {
				words[1] = address + "@" + bus
				lines[i] = strings.Join(words, " ")
			}
		}
	}
	text.Text = strings.Join(lines, "\n")
}

func splitNode(word string) (address, busPort, hostname string) {
	word, extras, _ := strings.Cut(word, ",")
	address, busPort, _ = strings.Cut(word, "@")
	hostname, _, _ = strings.Cut(extras, ",")
	return address, busPort, hostname
}

// redirect edits "MOVED SLOT ADDRESS", "ASK SLOT ADDRESS", and the "REDIRECT ADDRESS" of a Valkey replica.
func (r Rewriter) redirect(reply *resp.Value) {
	words := strings.SplitN(reply.Text, " ", 4)
	switch {
	case len(words) == 3 && (words[0] == "MOVED" || words[0] == "ASK"):
		r.moveJoined(&words[2], Server{Role: Member, Rumoured: true})
	case len(words) == 2 && words[0] == "REDIRECT":
		r.moveJoined(&words[1], Server{Role: Plain, Rumoured: true})
	}
	reply.Text = strings.Join(words, " ")
}

// Confirms reports whether the server could have redirected to an address, by its replies to CLUSTER NODES and ROLE.
func (r Rewriter) Confirms(addr string, nodes, role resp.Value) bool {
	for line := range strings.Lines(nodes.Text) {
		if words := strings.Fields(line); nodes.Err() == nil && len(words) > 2 {
			address, _, hostname := splitNode(words[1])
			ip, port := split(address)
			if slices.Contains([]string{r.addr(ip, port), r.addr(hostname, port), r.addr("", port)}, addr) {
				return true
			}
		}
	}
	return role.Item(0).Text == "slave" && r.addr(role.Item(1).Text, role.Item(2).Text) == addr
}

func bulk(text string) resp.Value { return resp.Value{Kind: resp.Bulk, Text: text} }

func dropFields(v *resp.Value, names ...string) {
	var kept []resp.Value
	for pair := range slices.Chunk(v.Items, 2) {
		if !slices.Contains(names, pair[0].Text) {
			kept = append(kept, pair...)
		}
	}
	v.Items = kept
}
