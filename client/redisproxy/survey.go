package redisproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/hotkey/hotkey/client/redisproxy/internal/topology"
	"github.com/hotkey/hotkey/internal/resp"
)

var (
	sentinelMasters = []string{"SENTINEL", "MASTERS"}
	clusterSlots    = []string{"CLUSTER", "SLOTS"}
)

// survey finds out what a seed is, and opens ports for the servers that it knows. If the proxy
// may not ask, it learns the same from the replies to its clients.
func (p *Proxy) survey(ctx context.Context, seed *server) error {
	conn, err := p.logIn(ctx, seed)
	if err != nil {
		return err
	}
	defer conn.Close()
	replies, err := ask(conn, sentinelMasters, clusterSlots)
	if err != nil {
		return err
	}
	masters, slots := replies[0], replies[1]

	var noPort error
	rewriter := topology.Rewriter{From: seed.host(), Port: func(named topology.Server) uint16 {
		port, err := p.servers.publish(named)
		noPort = cmp.Or(noPort, err)
		return port
	}}
	role := topology.Plain
	switch {
	case masters.Err() == nil:
		role = topology.Sentinel
		rewriter.Rewrite(sentinelMasters, masters.Append(nil))
		err = surveyMasters(conn, masters, rewriter)
	case isError(masters, "NOAUTH") && isError(slots, "ERR unknown command"): // Redis looks a command up before it asks for a password
		role = topology.Sentinel
	case slots.Err() == nil:
		role = topology.Member
		rewriter.Rewrite(clusterSlots, slots.Append(nil))
	case len(p.servers.seeds) > 1 && isError(slots, "ERR This instance has cluster support disabled"):
		return unfit(fmt.Errorf("the Redis at %s is standalone, and only Sentinels or members of a Cluster can have several addresses", seed.addr))
	}
	if err != nil {
		return err
	}
	seed.setSurveyed(role)
	if role == topology.Plain {
		seed.engine.get(false) // it is the one server, and the log should tell at once if it cannot be tracked
	}
	if noPort != nil {
		return unfit(noPort)
	}
	return nil
}

func surveyMasters(conn net.Conn, masters resp.Value, rewriter topology.Rewriter) error {
	var commands [][]string
	for _, master := range masters.Items {
		name := master.Field("name").Text
		commands = append(commands, []string{"SENTINEL", "SLAVES", name}, []string{"SENTINEL", "SENTINELS", name})
	}
	replies, err := ask(conn, commands...)
	for i, reply := range replies {
		rewriter.Rewrite(commands[i], reply.Append(nil))
	}
	return err
}

// confirm asks a server whether it could have redirected a client to an address. A client's script
// could otherwise have the proxy dial any address, and present its password there.
func (p *Proxy) confirm(from *server, addr string) error {
	conn, err := p.logIn(p.serving, from)
	if err != nil {
		return err
	}
	defer conn.Close()
	replies, err := ask(conn, []string{"CLUSTER", "NODES"}, []string{"ROLE"})
	switch {
	case err != nil:
		return err
	case topology.Rewriter{From: from.host()}.Confirms(addr, replies[0], replies[1]):
		return nil
	case isError(replies[0], "NOAUTH") && !p.config.hasSecrets() && !isExposed(p.entry.Addr()):
		return nil // it has nothing to give away, and reaches only what its clients can
	}
	return errors.New("the server does not confirm the redirect, by CLUSTER NODES or ROLE")
}

// logIn opens a connection for the proxy's own questions. It goes on if the password
// is refused, since a Sentinel often has none where its masters do.
func (p *Proxy) logIn(ctx context.Context, s *server) (net.Conn, error) {
	username, password := p.config.SentinelUsername, p.config.SentinelPassword
	if !s.seed || username+password == "" {
		var err error
		if password, err = p.config.password(); err != nil {
			return nil, err
		}
		username = p.config.Username
	}
	conn, err := s.dial(ctx)
	if err != nil || username+password == "" {
		return conn, err
	}
	auth := []string{"AUTH", username, password}
	if username == "" {
		auth = []string{"AUTH", password}
	}
	if _, err := ask(conn, auth); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
