//go:build !linux || race

package rawconn

import "net"

// Wrap returns conn. Other systems do not keep their system calls stable, and the
// race detector must see a write to know that it comes before the read of its bytes.
func Wrap(conn net.Conn) net.Conn { return conn }
