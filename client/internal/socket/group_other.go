//go:build !linux

package socket

import "net"

// Group is some sockets. The zero value is ready.
type Group struct{}

// Open takes a connection over. It is not reading yet.
func (*Group) Open(_ int, conn net.Conn, receive Receiver) Socket { return openPortable(conn, receive) }

// BeneathTLS returns the connection to give to tls.Client or tls.Server.
func BeneathTLS(conn net.Conn) net.Conn { return conn }
