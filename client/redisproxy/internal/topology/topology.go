// Package topology finds the addresses of servers in the replies of a Redis Cluster or a
// Sentinel, and puts the proxy's in their place. It is passive.
package topology

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/hotkey/hotkey/internal/resp"
)

// Role is what a server is, as far as addresses go.
type Role uint8

// The roles.
const (
	Plain Role = iota // a master or a replica outside any Cluster
	Member
	Sentinel
)

// Server is a server that a reply names.
type Server struct {
	Addr string
	Role Role
	// Rumoured marks the target of a redirect. A script can return such an error too, with any address.
	Rumoured bool
}

// Rewriter rewrites the replies of one server for one client.
type Rewriter struct {
	// From is the host of that server, which a reply means when it gives none.
	From string
	// Host is the proxy's host, for that client.
	Host string
	// ServerTLS and ClientTLS say which sides of the proxy use TLS.
	ServerTLS, ClientTLS bool
	// Port returns the proxy's port for a server, or 0 to leave its address as it is.
	Port func(Server) uint16
}

// Rewrite returns the frame to send in place of a command's reply. The command is
// nil for an error, and for a Sentinel's message.
func (r Rewriter) Rewrite(command []string, frame []byte) []byte {
	edit := r.editor(command, frame)
	if edit == nil {
		return frame
	}
	reply, err := resp.Parse(frame)
	if err != nil {
		return frame
	}
	edit(&reply)
	return reply.Append(nil)
}

func (r Rewriter) editor(command []string, frame []byte) func(*resp.Value) {
	switch {
	case len(frame) > 0 && frame[0] == resp.Error:
		return r.redirect
	case command == nil:
		return r.message
	}
	switch strings.ToUpper(strings.Join(command[:min(2, len(command))], " ")) {
	case "CLUSTER SLOTS":
		return each(r.slotRange)
	case "CLUSTER SHARDS":
		return each(r.shard)
	case "CLUSTER NODES":
		return r.nodeLines
	case "CLUSTER REPLICAS", "CLUSTER SLAVES":
		return each(r.nodeLines)
	case "SENTINEL GET-MASTER-ADDR-BY-NAME", "SENTINEL GET-PRIMARY-ADDR-BY-NAME":
		return r.masterAddress
	case "SENTINEL MASTER", "SENTINEL PRIMARY":
		return r.instance(Plain)
	case "SENTINEL MASTERS", "SENTINEL PRIMARIES":
		return each(r.instance(Plain))
	case "SENTINEL REPLICAS", "SENTINEL SLAVES":
		return each(r.replica)
	case "SENTINEL SENTINELS":
		return each(r.instance(Sentinel))
	}
	return nil
}

// move replaces a server's host and port by the proxy's, and reports whether it did.
func (r Rewriter) move(host, port *string, server Server) bool {
	// These are how a server says that it does not know.
	if number, _ := strconv.ParseUint(*port, 10, 16); number == 0 || *host == "?" {
		return false
	}
	server.Addr = r.addr(*host, *port)
	number := r.Port(server)
	if number != 0 {
		*host, *port = r.Host, strconv.Itoa(int(number))
	}
	return number != 0
}

func (r Rewriter) addr(host, port string) string {
	return net.JoinHostPort(cmp.Or(strings.Trim(host, "[]"), r.From), port)
}

// moveJoined is move for HOST:PORT as a Cluster writes it, with no brackets around IPv6.
func (r Rewriter) moveJoined(address *string, server Server) bool {
	host, port := split(*address)
	moved := r.move(&host, &port, server)
	if moved {
		*address = host + ":" + port
	}
	return moved
}

func split(address string) (host, port string) {
	colon := strings.LastIndexByte(address, ':')
	if colon < 0 {
		return address, ""
	}
	return address[:colon], address[colon+1:]
}

func each(edit func(*resp.Value)) func(*resp.Value) {
	return func(list *resp.Value) {
		for i := range list.Items {
			edit(&list.Items[i])
		}
	}
}

// field is Value.Field for editing. Edits of a missing field go nowhere.
func field(v *resp.Value, name string) *resp.Value {
	for i := 0; i+1 < len(v.Items); i += 2 {
		if v.Items[i].Text == name {
			return &v.Items[i+1]
		}
	}
	return &resp.Value{}
}
