package topology

import (
	"net"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/resp"
)

func (r Rewriter) masterAddress(reply *resp.Value) {
	if len(reply.Items) == 2 {
		r.move(&reply.Items[0].Text, &reply.Items[1].Text, Server{})
	}
}

func (r Rewriter) instance(role Role) func(*resp.Value) {
	return func(v *resp.Value) { r.move(&field(v, "ip").Text, &field(v, "port").Text, Server{Role: role}) }
}

// replica also edits the name, which is the replica's address.
func (r Rewriter) replica(v *resp.Value) {
	if host, port := &field(v, "ip").Text, &field(v, "port").Text; r.move(host, port, Server{}) {
		field(v, "name").Text = net.JoinHostPort(*host, *port)
	}
	r.move(&field(v, "master-host").Text, &field(v, "master-port").Text, Server{})
}

// message edits [message, CHANNEL, TEXT] and [pmessage, PATTERN, CHANNEL, TEXT].
func (r Rewriter) message(v *resp.Value) {
	if kind, n := v.Item(0).Text, len(v.Items); kind == "message" && n == 3 || kind == "pmessage" && n == 4 {
		v.Items[n-1].Text = r.event(v.Items[n-2].Text, v.Items[n-1].Text)
	}
}

// event edits "NAME OLDHOST OLDPORT HOST PORT" for a new master, and otherwise
// "KIND NAME HOST PORT [@ MASTER HOST PORT] ...".
func (r Rewriter) event(channel, text string) string {
	words := strings.Split(text, " ")
	move := func(i int, role Role) bool {
		return i+1 < len(words) && r.move(&words[i], &words[i+1], Server{Role: role})
	}
	switch {
	case channel == "+switch-master":
		move(1, Plain)
		move(3, Plain)
		return strings.Join(words, " ")
	case words[0] == "sentinel":
		move(2, Sentinel)
	case words[0] == "slave" || words[0] == "replica":
		if move(2, Plain) {
			words[1] = net.JoinHostPort(words[2], words[3])
		}
	case slices.Contains([]string{"master", "primary"}, words[0]):
		move(2, Plain)
	default:
		return text
	}
	if len(words) > 4 && words[4] == "@" {
		move(6, Plain)
	}
	return strings.Join(words, " ")
}
