package redisproxy

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/hotkey/hotkey/client/redisproxy/internal/topology"
)

// enter serves a client of the listening address, from the first server that can be reached.
func (p *Proxy) enter(client net.Conn) (err error) {
	for _, s := range p.servers.entrances() {
		if s.seed && !s.status().surveyed {
			err = p.survey(p.serving, s)
		}
		if !s.seed || s.status().surveyed { // even if some server found no port
			err = p.relay(client, s)
		}
		if !errors.Is(err, errUnreachable) {
			break
		}
	}
	return err
}

func (p *Proxy) accept(listener net.Listener, s *server) {
	p.gate.open(listener, func(client net.Conn) error { return p.relay(client, s) })
}

// relay serves a client on a connection of its own, which nobody has logged in.
func (p *Proxy) relay(client net.Conn, s *server) error {
	if !s.join() {
		return errUnreachable
	}
	defer s.leave()
	conn, err := p.connect(p.serving, s)
	if err != nil {
		return err
	}
	return s.engine.get(s.status().role == topology.Sentinel).Relay(p.serving, p.draining.Done(), client, conn)
}

// connect opens a connection that may be given to a client.
func (p *Proxy) connect(ctx context.Context, s *server) (net.Conn, error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.guard.check(conn, s.addr); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// rewrite puts the proxy's addresses into a server's reply.
func (p *Proxy) rewrite(from *server, command []string, frame []byte) []byte {
	if len(command) > 0 && strings.EqualFold(command[0], "sentinel") { // only a Sentinel answers it without an error
		from.setSurveyed(topology.Sentinel)
	}
	return topology.Rewriter{
		From: from.host(), Host: p.servers.ports.announce,
		ServerTLS: p.config.hasRedisTLS(), ClientTLS: p.config.hasListenTLS(),
		Port: func(named topology.Server) uint16 { return p.portOf(named, from) },
	}.Rewrite(command, frame)
}

// portOf returns 0 if it has no port for a server. The client then gets the server's own
// address, which does less harm than failing a reply that names all the others too.
func (p *Proxy) portOf(named topology.Server, from *server) (port uint16) {
	var err error
	if named.Rumoured && !p.servers.knows(named.Addr) {
		err = p.confirm(from, named.Addr)
	}
	if err == nil {
		port, err = p.servers.publish(named)
	}
	if err != nil && p.draining.Err() == nil {
		p.bypassed.Add(1)
		p.complaints.Do(func() {
			p.config.Logger.Warn("gave a client a server's own address", "redis", named.Addr, "error", err)
		})
	}
	return port
}
