package redisproxy

import (
	"errors"
	"fmt"
	"net"
	"slices"
)

// ErrUnprotected is the cause when the proxy refuses to serve a Redis that asks for no password.
var ErrUnprotected = errors.New("it asks for no password")

// guard keeps the proxy from widening access to Redis. Where it could, Redis must still ask
// each client for a password. That is checked on every connection, so that it also holds for a
// server that is found later, comes up later, or loses its password.
type guard struct {
	risk string // empty if there is none
}

func newGuard(config Config, entry net.Addr) guard {
	switch {
	case config.Insecure:
		return guard{}
	case config.hasCertificate():
		return guard{"the proxy's own certificate would let every client in; set a password in Redis"}
	case isExposed(entry) && config.ListenTLS.CA == "":
		return guard{"the proxy would open it to the network; set a password in Redis, listen on loopback, require certificates with --listen-tls-ca"}
	case entry.Network() == "tcp" && config.ListenTLS.CA == "" && slices.ContainsFunc(config.Redis, isSocket):
		return guard{"the proxy would open its socket to every user of this host; set a password in Redis, listen on a Unix socket"}
	}
	return guard{}
}

func isExposed(entry net.Addr) bool {
	tcp, ok := entry.(*net.TCPAddr)
	return ok && !tcp.IP.IsLoopback()
}

// check is for a new connection, and leaves it as it was.
func (g guard) check(conn net.Conn, server string) error {
	if g.risk == "" {
		return nil
	}
	replies, err := ask(conn, []string{"PING"})
	if err == nil && !isError(replies[0], "NOAUTH") {
		return unfit(fmt.Errorf("the proxy refuses to serve the Redis at %s: %w, and %s, or pass --insecure", server, ErrUnprotected, g.risk))
	}
	return err
}
