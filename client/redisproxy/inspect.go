package redisproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"
)

// inspect finds, at the start, what is wrong with the set-up as far as the servers that are up can show it.
func (p *Proxy) inspect() error {
	err := p.eachServer(p.servers.seeds, func(seed *server) error {
		if p.listensAt(seed.addr) {
			return unfit(fmt.Errorf("the proxy itself listens at %s, where Redis should be", seed.addr))
		}
		return p.survey(p.serving, seed)
	})
	if err != nil || p.guard.risk == "" {
		return err
	}
	return p.eachServer(p.servers.all(), func(s *server) error {
		if s.status().down {
			return nil
		}
		conn, err := p.connect(p.serving, s)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// eachServer runs a check on all at once, and passes over the failures that may be an outage.
func (p *Proxy) eachServer(servers []*server, check func(*server) error) error {
	var group errgroup.Group
	for _, s := range servers {
		group.Go(func() error {
			err := check(s)
			if refused, _ := errors.AsType[refusal](err); refused.lasting {
				return err
			}
			if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				return fmt.Errorf("the Redis at %s: %w", s.addr, untrusted)
			}
			if err != nil && !s.status().down { // which the server has logged
				p.config.Logger.Warn("a server does not answer as Redis would; if it uses TLS, so must the proxy", "redis", s.addr, "error", err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *Proxy) listensAt(address string) bool {
	entry, isTCP := p.entry.Addr().(*net.TCPAddr)
	network, rest := splitNetwork(address)
	if !isTCP || network != "tcp" {
		return rest == p.Addr()
	}
	server, err := net.ResolveTCPAddr(network, rest)
	return err == nil && server.Port == entry.Port && (server.IP.Equal(entry.IP) || entry.IP.IsUnspecified() && server.IP.IsLoopback())
}
