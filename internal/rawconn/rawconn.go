// Package rawconn reads and writes gRPC's sockets without telling Go's scheduler.
//
// These sockets never block, so it has no need to know. Told of a system call in an
// idle process, it wakes its monitor thread, which then polls every 20 µs for a while.
// A link is mostly idle, so it would pay for that with each message.
package rawconn

import (
	"net"

	"google.golang.org/grpc/credentials"
)

// Beneath returns a server's credentials with Wrap beneath them. A listener must not
// do that, since gRPC sets its timeouts only on a socket that it accepts unwrapped.
func Beneath(transport credentials.TransportCredentials) credentials.TransportCredentials {
	return beneath{transport}
}

type beneath struct {
	credentials.TransportCredentials
}

func (b beneath) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return b.TransportCredentials.ServerHandshake(Wrap(conn))
}
